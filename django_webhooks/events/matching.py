"""Whether an event's data passes a subscription's filter. No data makes this raise."""

import json
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

from django.utils import timezone

Test = Callable[[Any], bool]

COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
LOOKUPS = ("exact", "in", *COMPARISONS, "startswith", "contains", "isnull")
NOT = "not"

# Text with a leading zero is a code, such as a postal one, and not a number.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9:.+Z-]{5,27})?")

parse = json.JSONDecoder(parse_float=Decimal).decode


def split(key: str) -> tuple[str, bool, str]:
    """The path, whether it is negated, and the lookup."""
    steps = key.split("__")
    lookup = steps.pop() if len(steps) > 1 and steps[-1] in LOOKUPS else "exact"
    negated = len(steps) > 1 and steps[-1] == NOT
    return "__".join(steps[:-1] if negated else steps), negated, lookup


@lru_cache(maxsize=4096)
def compiled(filter_json: str) -> Test:
    """A function of the data, as `parse` reads it."""
    conditions = [_condition(key, value) for key, value in (parse(filter_json) or {}).items()]
    return conditions[0] if len(conditions) == 1 else lambda data: all(c(data) for c in conditions)


def comparable(value: Any) -> tuple[str, Any]:
    """A value's kind, and the form in which values of that kind compare."""
    if isinstance(value, str):
        if _NUMBER.fullmatch(value):
            return "number", Decimal(value)
        if _MOMENT.fullmatch(value) and (moment := _moment(value)):
            return "time", moment
        return "text", value
    if isinstance(value, bool) or value is None:
        return "constant", value
    if isinstance(value, int | float | Decimal):
        return "number", value
    return "container", None


def _moment(text: str) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone.get_default_timezone())


def _condition(key: str, wanted: Any) -> Test:
    path, negated, lookup = split(key)
    steps, test = path.split("__"), _test(lookup, wanted)

    def holds(data: Any) -> bool:
        found = _follow(data, steps)
        return bool(found) and any(map(test, found)) != negated

    return holds


def _follow(data: Any, steps: Sequence[str]) -> list[Any]:
    """The values at a path: none if it is missing, and several if it crosses a list."""
    found = [data]
    for step in steps:
        found = [
            item[step]
            for value in found
            for item in (value if isinstance(value, list) else (value,))
            if isinstance(item, dict) and step in item
        ]
    return found


def _test(lookup: str, wanted: Any) -> Test:
    if lookup == "isnull":
        return lambda value: (value is None) == wanted
    if lookup == "contains":
        return partial(_contains, comparable(wanted), str(wanted))
    if lookup == "startswith":
        return _any_item(lambda value: _text(value).startswith(wanted))
    if lookup in COMPARISONS:
        return _any_item(partial(_compares, COMPARISONS[lookup], *comparable(wanted)))
    choices = set(map(comparable, wanted if lookup == "in" else [wanted]))
    return _any_item(lambda value: comparable(value) in choices)


def _any_item(test: Test) -> Test:
    return lambda value: any(map(test, value)) if isinstance(value, list) else test(value)


def _compares(compare: Callable[[Any, Any], bool], kind: str, bound: Any, value: Any) -> bool:
    own_kind, own = comparable(value)
    return own_kind == kind and compare(own, bound)


def _contains(item: tuple[str, Any], text: str, value: Any) -> bool:
    return item in map(comparable, value) if isinstance(value, list) else text in _text(value)


def _text(value: Any) -> str:
    return "" if isinstance(value, bool | Mapping | list | None) else str(value)
