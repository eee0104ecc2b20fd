"""Bound deletions that the database can make by itself, when Django sends no signal."""

from typing import Any

from django.core import checks
from django.db import models
from django.db.models import Model
from django.db.models.signals import post_delete, pre_delete

from django_webhooks.events import bindings


def check_cascades(**kwargs: Any) -> list[checks.CheckMessage]:
    found: list[checks.CheckMessage] = []
    bound = [*bindings.bound_to(pre_delete), *bindings.bound_to(post_delete)]
    for type_, sender in dict.fromkeys(bound):
        # A binding covers the sender's subclasses, which may add keys of their own.
        covered = [model for model in sender._meta.apps.get_models() if issubclass(model, sender)]
        if causes := _deleted_along_with(covered):
            labels = " or ".join(sorted(model._meta.label for model in causes))
            found.append(
                checks.Warning(
                    f"Deleting a row of {labels} deletes its rows by DB_CASCADE, which sends no "
                    f"signal, so {type_.name!r} is not emitted.",
                    "Use CASCADE, or delete inside django_webhooks.watching() of the rows that "
                    "will go.",
                    obj=sender,
                    id="django_webhooks.W035",
                )
            )
    return found


def _deleted_along_with(children: list[type[Model]]) -> set[type[Model]]:
    """The models from which a chain of `DB_CASCADE` keys leads to one of these."""
    found: set[type[Model]] = set()
    waiting = list(children)
    while waiting:
        parents = set(_cascading_parents(waiting.pop())) - found
        found |= parents
        waiting += parents
    return found


def _cascading_parents(model: type[Model]) -> list[type[Model]]:
    db_cascade = getattr(models, "DB_CASCADE", None)  # New in Django 6.1.
    return [
        field.related_model
        for field in model._meta.fields
        if isinstance(field, models.ForeignKey)
        and field.remote_field.on_delete is db_cascade
        # A key to an unknown model is left as a string, for Django's own check to report.
        and isinstance(field.related_model, type)
    ]
