"""Makes a fresh database with one administrator, and serves Django's admin in German on loopback."""

import os

import django
from django.conf import settings
from django.core.management import call_command
from django.core.management.utils import get_random_secret_key

settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db.sqlite3"}},
    EMAIL_BACKEND="django.core.mail.backends.locmem.EmailBackend",
    INSTALLED_APPS=[
        *(f"django.contrib.{name}" for name in "admin auth contenttypes sessions messages staticfiles".split()),
        "kasse",
    ],
    LANGUAGE_CODE="de",
    LOGIN_URL="/admin/login/",
    MIDDLEWARE=[
        "kasse.harness.note_secrets",
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    # The default hasher takes most of a second for each password.
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    ROOT_URLCONF="kasse.urls",
    SECRET_KEY=get_random_secret_key(),
    STATIC_URL="/static/",
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {
                "context_processors": [
                    "django.template.context_processors.request",
                    "django.contrib.auth.context_processors.auth",
                    "django.contrib.messages.context_processors.messages",
                ]
            },
        }
    ],
)
django.setup()

from django.contrib.auth.models import User

call_command("migrate", run_syncdb=True, verbosity=0)
User.objects.create_superuser("marta", "marta@example.test", os.environ["PASSWORD"])
call_command("runserver", f"127.0.0.1:{os.environ['PORT']}", use_reloader=False, insecure_serving=True)
