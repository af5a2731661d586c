from django.contrib import admin
from django.utils.crypto import get_random_string

from .harness import SECRETS
from .models import Konto


@admin.register(Konto)
class KontoAdmin(admin.ModelAdmin):
    list_display = ["inhaber", "ort"]

    def save_model(self, request, obj, form, change):
        super().save_model(request, obj, form, change)
        SECRETS.update({obj.feld_a: "card number", obj.feld_b: "one-time code", obj.feld_c: "typed API key"})
        if not change:
            key = get_random_string(40)
            SECRETS[key] = "shown API key"
            self.message_user(request, f"Ihr neuer API-Schlüssel: {key}")
