"""A filter's conditions in the words of the form, which errors and pages use too."""

import json
from typing import Any

from django.utils.translation import gettext_lazy as _

from django_webhooks.models.conditions import Condition

NOT = "not "
LOOKUPS = {
    "exact": _("is"),
    "in": _("is one of"),
    "gt": _("is greater than"),
    "gte": _("is at least"),
    "lt": _("is less than"),
    "lte": _("is at most"),
    "startswith": _("starts with"),
    "contains": _("contains"),
    "isnull": _("is null"),
}
_NEGATED = {
    "exact": _("is not"),
    "in": _("is none of"),
    "gt": _("is not greater than"),
    "gte": _("is not at least"),
    "lt": _("is not less than"),
    "lte": _("is not at most"),
    "startswith": _("does not start with"),
    "contains": _("does not contain"),
    "isnull": _("is not null"),
}
COMPARISONS = {**LOOKUPS, **{NOT + name: label for name, label in _NEGATED.items()}}


def describe(condition: Condition) -> str:
    """Such as "total is at least 100"."""
    return f"{condition.path} {COMPARISONS[comparison_of(condition)]} {text_of(condition)}".strip()


def comparison_of(condition: Condition) -> str:
    """Its key in `COMPARISONS`."""
    negated = condition.negated
    if condition.lookup == "isnull" and condition.value is False:
        negated = not negated
    return NOT + condition.lookup if negated else condition.lookup


def text_of(condition: Condition) -> str:
    """Its value, as one would type it."""
    if condition.lookup == "isnull" and isinstance(condition.value, bool):
        return ""
    return ", ".join(map(_typed, condition.values))


def _typed(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if not isinstance(value, str):
        return str(value)
    if not value or "," in value or value.startswith(('"', "“")):
        return '"{}"'.format(value.replace('"', '""'))
    return value
