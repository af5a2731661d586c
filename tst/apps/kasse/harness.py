"""What the tests need from the server: the secrets that it has seen, its state, and the mail that it has sent."""

import json
import re

from django.contrib.auth.models import User
from django.core import mail
from django.http import HttpResponse, JsonResponse
from django.utils.html import format_html
from django.views.decorators.csrf import csrf_exempt

from .models import Konto

# Each secret's kind, by its value.
SECRETS = {}


def note_secrets(get_response):
    def middleware(request):
        for name, value in request.POST.items():
            if "password" in name:
                SECRETS[value] = "password"
        response = get_response(request)
        for name in ("sessionid", "csrftoken", "messages"):
            if name in response.cookies and response.cookies[name].value:
                # A signed cookie begins with its content, and the signature at its end is the secret.
                SECRETS[response.cookies[name].value.split(":")[-1]] = name
        page = "" if response.streaming else response.content.decode()
        for token in re.findall(r'name="csrfmiddlewaretoken" value="(\w+)"', page):
            SECRETS[token] = "form's CSRF token"
        return response

    return middleware


def mailbox(request):
    link = re.search(r"http://\S+", mail.outbox[-1].body)[0]
    # The token begins with the time, which is no secret.
    SECRETS[link.rstrip("/").split("-")[-1]] = "reset link's token"
    return HttpResponse(format_html('<title>Postfach</title><a href="{}">Weiter zur Kasse</a>', link))


def secrets(request):
    return JsonResponse([[kind, value] for value, kind in SECRETS.items()], safe=False)


@csrf_exempt
def state(request):
    accepted = User.objects.get().check_password(json.loads(request.body)["password"])
    accounts = Konto.objects.values_list("inhaber", "ort", "feld_a", "feld_b", "feld_c")
    return JsonResponse({"accounts": list(accounts), "hasLastPassword": accepted})
