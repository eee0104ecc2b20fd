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

from django_webhooks.events import shapes
from django_webhooks.models.conditions import Condition, conditions_of, from_stored
from django_webhooks.registry import Declaration

__all__ = ["Condition", "comparable", "compiled", "failing", "holds_without_field", "parse"]

Test = Callable[[Any], bool]

COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}

# Text with a leading zero is a code, such as a postal one, and not a number.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9:.+Z-]{5,27})?")
_DAY_LENGTH = len("2027-01-31")

parse = json.JSONDecoder(parse_float=Decimal).decode


@lru_cache(maxsize=16384)
def compiled(filter_json: str, type_: Declaration | None, version: str | None) -> Test:
    """A function of the data, as `parse` reads it, of an event of this type and version."""
    conditions = conditions_of(from_stored(parse(filter_json) or {}))
    tests = [_condition(condition, type_, version) for condition in conditions]

    def passes(data: Any) -> bool:
        for test in tests:  # noqa: SIM110 - `all` with a generator is slower, and emit runs this.
            if not test(data):
                return False
        return True

    return tests[0] if len(tests) == 1 else passes


def failing(
    filter_: Mapping[str, Any] | None, data: Any, type_: Declaration | None, version: str | None
) -> Condition | None:
    """The first condition that the data does not meet."""
    for condition in conditions_of(filter_):
        if not compiled(json.dumps({condition.key: condition.value}), type_, version)(data):
            return condition
    return None


def holds_without_field(condition: Condition) -> bool:
    """A missing field counts as null, as it does across a relation in Django's `filter`."""
    if condition.lookup == "isnull":
        return bool(condition.value) != condition.negated
    return (None in condition.values) != condition.negated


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


def _day(wanted: Any) -> tuple[datetime, datetime] | None:
    """The first and the last instant of a bare date."""
    kind, start = comparable(wanted)
    if kind != "time" or len(wanted) != _DAY_LENGTH:
        return None
    # Where clocks go back at midnight, the last hour comes twice.
    end = start.replace(hour=23, minute=59, second=59, microsecond=999_999, fold=1)
    return _with_fixed_offset(start), _with_fixed_offset(end)


def _with_fixed_offset(moment: datetime) -> datetime:
    """It compares faster than one whose zone has rules to look up."""
    return datetime.fromisoformat(moment.isoformat())


def _condition(condition: Condition, type_: Declaration | None, version: str | None) -> Test:
    steps = condition.path.split("__")
    negated = condition.negated
    test = _test(condition, partial(shapes.is_text, condition.path, type_, version))
    follow = _follow_to_nulls if holds_without_field(condition) != negated else _follow

    def holds(data: Any) -> bool:
        for value in follow(data, steps):
            if test(value):
                return not negated
        return negated

    return holds


def _follow(data: Any, steps: Sequence[str]) -> list[Any]:
    """The values at a path: none if it is missing, and several if it crosses a list."""
    found = [data]
    for step in steps:
        parents = found
        found = []
        for parent in parents:
            for item in parent if isinstance(parent, list) else (parent,):
                if isinstance(item, dict) and step in item:
                    found.append(item[step])
    return found


def _follow_to_nulls(data: Any, steps: Sequence[str]) -> list[Any]:
    """The same, with a null for each branch that ends early."""
    found = [data]
    for step in steps:
        parents = found
        found = []
        for parent in parents:
            for item in parent if parent and isinstance(parent, list) else (parent,):
                found.append(item.get(step) if isinstance(item, dict) else None)
    return found


def _test(condition: Condition, is_text: Callable[[], bool]) -> Test:
    """`is_text` inspects the serializer, so it is asked only where the answer matters."""
    lookup = condition.lookup
    wanted = condition.value
    if lookup == "isnull":
        return lambda value: (value is None) == wanted
    if lookup == "contains":
        return partial(_contains, _equals([wanted], is_text), str(wanted))
    if lookup == "startswith":
        return _any_item(lambda value: _text(value).startswith(wanted))
    if lookup in COMPARISONS:
        return _any_item(_compares(lookup, wanted, is_text))
    return _any_item(_equals(condition.values, is_text))


def _equals(wanted: Sequence[Any], is_text: Callable[[], bool]) -> Test:
    texts = {each for each in wanted if isinstance(each, str)}
    choices = set(map(comparable, wanted))
    days = list(filter(None, map(_day, texts)))
    # On a text field, the text "1.10" is not the number 1.1.
    choices_for_text = choices
    if any(map(_NUMBER.fullmatch, texts)) and is_text():
        others = [each for each in wanted if not (each in texts and _NUMBER.fullmatch(each))]
        choices_for_text = set(map(comparable, others))
    has_other_spellings = any(kind in ("number", "time") for kind, _ in choices_for_text)

    def equals(value: Any) -> bool:
        if not isinstance(value, str):
            return comparable(value) in choices
        if value in texts:
            return True
        if not has_other_spellings:
            return False
        own = comparable(value)
        for start, end in days:
            if own[0] == "time" and start <= own[1] <= end:
                return True
        return own in choices_for_text

    return equals


def _compares(lookup: str, wanted: Any, is_text: Callable[[], bool]) -> Test:
    compare = COMPARISONS[lookup]
    kind, bound = comparable(wanted)
    if day := _day(wanted):
        start, end = day
        bound = end if lookup in ("gt", "lte") else start

    def compares(value: Any) -> bool:
        own_kind, own = comparable(value)
        if own_kind == kind:
            return bool(compare(own, bound))
        # Such as the postal codes "01310" and "20040", of which only one looks like a number.
        are_texts = isinstance(value, str) and isinstance(wanted, str) and value != ""
        return are_texts and is_text() and bool(compare(value, wanted))

    return compares


def _any_item(test: Test) -> Test:
    return lambda value: any(map(test, value)) if isinstance(value, list) else test(value)


def _contains(is_item: Test, text: str, value: Any) -> bool:
    return any(map(is_item, value)) if isinstance(value, list) else text in _text(value)


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if isinstance(value, bool | Mapping | list | None) else str(value)
