"""The faults of each real app. They are planted together, so none may lie on the only way to another."""

from planted.apps import datasette, django, marimo, optuna, swagger, tiddlywiki, wagtail

FAULTS = {
    "django": django.FAULTS,
    "datasette": datasette.FAULTS,
    "swagger": swagger.FAULTS,
    "tiddlywiki": tiddlywiki.FAULTS,
    "marimo": marimo.FAULTS,
    "wagtail": wagtail.FAULTS,
    "optuna": optuna.FAULTS,
}
