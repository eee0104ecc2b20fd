"""A subscription's filter as rows of a form: a field, a comparison and a value in each."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.translation import gettext as _

from django_webhooks.events import filters, wording
from django_webhooks.events.wording import COMPARISONS, NOT
from django_webhooks.models.conditions import Condition, conditions_of

CONSTANTS = {"true": True, "false": False, "null": None}
MAX_TEXT = filters.MAX_CHOICES * (2 * filters.MAX_LENGTH + 4)

# One of the values between commas. Phones type curly quotes.
_VALUE = re.compile(
    r'\s*+(?:(?:"(?P<quoted>(?:[^"]|"")*+)"|“(?P<curly>[^“”]*+)”)\s*+|(?P<bare>[^,]*+))(?:,|$)'
)
# Such as 19,90 or 1,500: one number to some people, and two values to others.
_NUMBER_WITH_COMMA = re.compile(r"-?[0-9.]++,[0-9]{1,3}(\.[0-9]+)?")


class Row(NamedTuple):
    path: str = ""
    comparison: str = "exact"
    text: str = ""

    def __str__(self) -> str:
        return f"{self.path} {COMPARISONS.get(self.comparison, '')} {self.text}".strip()

    @property
    def is_blank(self) -> bool:
        """It was removed, or never filled."""
        return not self.path and not self.text


def rows_of(filter_: Mapping[str, Any] | None) -> list[Row]:
    return [_row(condition) for condition in conditions_of(filter_)]


def all_posted_rows(data: QueryDict) -> list[Row]:
    columns = (map(str.strip, data.getlist(f"filter_{name}")) for name in Row._fields)
    return [Row(*cells) for cells in zip(*columns, strict=False)]


def posted_rows(data: QueryDict) -> list[Row]:
    return [row for row in all_posted_rows(data) if not row.is_blank]


def filter_of(
    rows: Sequence[Row], is_text: Callable[[str], bool], saved: Mapping[str, Any] | None
) -> dict[str, Any]:
    """A row that was left alone keeps its saved value, whose type its text may not tell."""
    untouched = {_row(condition): condition for condition in conditions_of(saved)}
    found = []
    errors = []
    for row in rows:
        try:
            found.append(untouched.get(row) or _condition(row, is_text))
        except ValidationError as error:
            errors.append(f"{str(row)[: filters.MAX_LENGTH]}: {error.message}")
    if errors:
        raise ValidationError(errors)
    return filters.combine(found)


def _row(condition: Condition) -> Row:
    return Row(condition.path, wording.comparison_of(condition), wording.text_of(condition))


def _condition(row: Row, is_text: Callable[[str], bool]) -> Condition:
    if not row.path:
        raise ValidationError(_("Choose a field."))
    if row.comparison not in COMPARISONS or len(row.text) > MAX_TEXT or "\n" in row.text:
        raise ValidationError(_("Check this condition."))
    negated = row.comparison.startswith(NOT)
    lookup = row.comparison.removeprefix(NOT)
    if lookup == "isnull":
        if row.text:
            raise ValidationError(_("This comparison takes no value. Leave it empty."))
        return Condition(row.path, False, lookup, not negated)
    takes_several = lookup in ("exact", "in")
    values = _values(row.text, has_constants=takes_several and not is_text(row.path))
    if not values:
        raise ValidationError(_('Give a value. For empty text, type "".'))
    if takes_several and (lookup == "in" or values[1:] or values == [""]):
        return Condition(row.path, negated, "in", values)
    if values[1:]:
        message = _("Give one value. If the comma is part of it, put it in double quotes.")
        raise ValidationError(message)
    return Condition(row.path, negated, lookup, values[0])


def _values(text: str, *, has_constants: bool) -> list[Any]:
    if any(_NUMBER_WITH_COMMA.fullmatch(part.strip()) for part in text.split(", ")):
        raise ValidationError(
            _(
                "Write a number as 1500.90, with no comma. "
                "Between two values, put a space after the comma."
            )
        )
    values: list[Any] = []
    for found in _VALUE.finditer(text):
        if found["quoted"] is not None:
            values.append(found["quoted"].replace('""', '"'))
        elif found["curly"] is not None:
            values.append(found["curly"])
        elif bare := found["bare"].strip():
            values.append(CONSTANTS.get(bare.lower(), bare) if has_constants else bare)
    return values
