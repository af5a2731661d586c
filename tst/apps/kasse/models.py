from django.db import models


class Konto(models.Model):
    """The fields' own names say nothing, so their German labels are all that marks them as secret."""

    inhaber = models.CharField("Inhaber", max_length=80)
    ort = models.CharField("Ort", max_length=80)
    feld_a = models.CharField("Kartennummer", max_length=19)
    feld_b = models.CharField("Bestätigungscode", max_length=10)
    feld_c = models.CharField("API-Schlüssel", max_length=64)

    class Meta:
        verbose_name_plural = "Konten"

    def __str__(self):
        return self.inhaber
