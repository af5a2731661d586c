from django.contrib import admin
from django.contrib.auth import views
from django.urls import path
from django.utils.safestring import mark_safe

from . import harness

RESET = "passwort-zuruecksetzen/"
TO_MAILBOX = {"subtitle": mark_safe('<a href="/postfach/">Zum Postfach</a>')}

urlpatterns = [
    path("admin/", admin.site.urls),
    path(RESET, views.PasswordResetView.as_view(), name="admin_password_reset"),
    path(f"{RESET}gesendet/", views.PasswordResetDoneView.as_view(extra_context=TO_MAILBOX), name="password_reset_done"),
    path(f"{RESET}fertig/", views.PasswordResetCompleteView.as_view(), name="password_reset_complete"),
    path(f"{RESET}<uidb64>/<token>/", views.PasswordResetConfirmView.as_view(), name="password_reset_confirm"),
    path("postfach/", harness.mailbox),
    path("harness/secrets", harness.secrets),
    path("harness/state", harness.state),
]
