"""A subscription's filter as rows of a form: a field, a comparison and a value in each."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from django_webhooks.events import filters

NOT = "not "
NEGATED = {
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
COMPARISONS = {**filters.LOOKUPS, **{NOT + name: label for name, label in NEGATED.items()}}
CONSTANTS = {"true": True, "false": False, "null": None}


class Row(NamedTuple):
    path: str = ""
    comparison: str = "exact"
    text: str = ""

    def __str__(self) -> str:
        return f"{self.path} {COMPARISONS.get(self.comparison, '')} {self.text}".strip()


def rows_of(filter_: Mapping[str, Any] | None) -> list[Row]:
    return [_row(key, value) for key, value in (filter_ or {}).items()]


def posted_rows(data: QueryDict) -> list[Row]:
    """A row whose field and value are both empty was removed, or never filled."""
    columns = (map(str.strip, data.getlist(f"filter_{name}")) for name in Row._fields)
    return [row for cells in zip(*columns, strict=False) if (row := Row(*cells)).path or row.text]


def filter_of(
    rows: Sequence[Row], kinds: Mapping[str, str], stored: Mapping[str, Any] | None
) -> dict[str, Any]:
    """A row that was left alone keeps its stored value, whose type its text may not tell."""
    untouched = {_row(key, value): (key, value) for key, value in (stored or {}).items()}
    conditions = dict(untouched.get(row) or _condition(row, kinds) for row in rows)
    if len(conditions) < len(rows):
        raise ValidationError(gettext("This condition is given twice."))
    return conditions


def _row(key: str, value: Any) -> Row:
    path, negated, lookup = filters.split(key)
    if lookup == "isnull":
        return Row(path, lookup if value != negated else NOT + lookup)
    texts = [it if isinstance(it, str) else json.dumps(it) for it in _as_list(value)]
    line = io.StringIO()
    csv.writer(line).writerow(texts)
    return Row(
        path, NOT * negated + lookup, line.getvalue().strip() if lookup == "in" else texts[0]
    )


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _condition(row: Row, kinds: Mapping[str, str]) -> tuple[str, Any]:
    negated, lookup = row.comparison.startswith(NOT), row.comparison.removeprefix(NOT)
    if row.comparison not in COMPARISONS or len(row.text.splitlines()) > 1:
        raise ValidationError(gettext("Check the condition on %s.") % row.path)
    if lookup == "isnull":
        return filters.join(row.path, False, lookup), not negated

    def value(text: str) -> Any:
        return (
            text if kinds.get(row.path) == "string" else CONSTANTS.get(text.strip().lower(), text)
        )

    key = filters.join(row.path, negated, lookup)
    if lookup != "in":
        return key, value(row.text)
    try:
        return key, [value(text) for text in next(csv.reader([row.text], skipinitialspace=True))]
    except csv.Error:
        raise ValidationError(gettext("Check the condition on %s.") % row.path) from None
