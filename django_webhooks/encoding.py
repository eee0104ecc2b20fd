"""Event data as JSON text, or an error that says what is wrong and where."""

import json
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from typing import Any
from uuid import UUID

from django.utils.duration import duration_iso_string
from django.utils.functional import Promise

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 32

_CONTAINERS = (dict, list, tuple, Mapping)
_PLAIN = frozenset({float, Decimal, UUID, datetime, type(None)})


class InvalidEventData(ValueError):
    """Data that cannot be sent. The message names a cause and a path, never a value."""


class _TooLarge(Exception):
    pass


def encode(data: object) -> str:
    """Return a mapping as compact JSON."""
    if not isinstance(data, _CONTAINERS) or isinstance(data, (list, tuple)):
        raise InvalidEventData(f"data must be a mapping, not {type(data).__name__}.")
    try:
        _measure(data, 1, {})
        text = _to_json(data)
        size = len(text) if text.isascii() else len(text.encode())
    except _TooLarge:
        size = MAX_BYTES + 1
    except (TypeError, ValueError, OverflowError, RecursionError):
        size = None
    if size is None:
        # Raised out here because the encoder's own error can quote the value.
        _raise_first_fault(data, "data", ())
        raise InvalidEventData("data cannot be encoded as JSON.")
    if size > MAX_BYTES:
        raise InvalidEventData("data is larger as JSON than the limit, 1 MiB.")
    return text


def member_path(path: str, key: object) -> str:
    """Name a mapping's member in an error message, briefly and in printable characters."""
    name = str(key)[:60]
    return f"{path}.{name}" if name.isidentifier() else f"{path}[{name!r}]"


def _convert(value: object) -> object:
    if isinstance(value, Decimal):
        if not value.is_finite():
            raise ValueError
        # str() turns 0.00000001 into 1E-8; "f" would spell out every zero of 1E+999999.
        return format(value, "f") if abs(value.adjusted()) < 100 else str(value)
    if isinstance(value, (UUID, Promise)):
        return str(value)
    if isinstance(value, datetime):
        if value.utcoffset() is None:
            return value.isoformat()
        return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return duration_iso_string(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError


_to_json = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_convert
).encode


def _measure(container: Any, depth: int, known: dict[int, tuple[int, int, Any]]) -> tuple[int, int]:
    """The least size as JSON, and the levels within. What is shared is walked once, so data that
    would expand without bound is refused before it is encoded."""
    if depth > MAX_DEPTH:
        raise RecursionError
    if id(container) not in known:
        size, levels = len(container), 0
        is_list = isinstance(container, (list, tuple))
        for item in container if is_list else chain(container, container.values()):
            if isinstance(item, str):
                size += len(item)
            elif isinstance(item, int):
                size += item.bit_length() // 4
            elif type(item) not in _PLAIN and isinstance(item, _CONTAINERS):
                inner_size, inner_levels = _measure(item, depth + 1, known)
                size, levels = size + inner_size, max(levels, inner_levels + 1)
            if size > MAX_BYTES:
                raise _TooLarge
        # The container is kept so that no other can take its id.
        known[id(container)] = size, levels, container
    size, levels, _ = known[id(container)]
    if depth + levels > MAX_DEPTH:
        raise RecursionError
    return size, levels


def _raise_first_fault(value: object, path: str, ancestors: tuple[int, ...]) -> None:
    if not isinstance(value, _CONTAINERS):
        if fault := _fault_of(value):
            raise InvalidEventData(f"{path} {fault}.")
        return
    if id(value) in ancestors:
        raise InvalidEventData(f"{path} contains itself (a circular reference).")
    if len(ancestors) == MAX_DEPTH:
        raise InvalidEventData(f"{path} is nested deeper than {MAX_DEPTH} levels.")
    ancestors = (*ancestors, id(value))
    if isinstance(value, (list, tuple)):
        for index, item in enumerate(value):
            _raise_first_fault(item, f"{path}[{index}]", ancestors)
        return
    for key, item in value.items():
        if not isinstance(key, (str, int, float, type(None))):
            raise InvalidEventData(f"{path} has a key of type {type(key).__name__}; use a string.")
        if fault := _fault_of(key):
            raise InvalidEventData(f"{path} has a key that {fault}.")
        _raise_first_fault(item, member_path(path, key), ancestors)


def _fault_of(value: object) -> str | None:
    try:
        _to_json(value).encode()
    except TypeError:
        return f"is of type {type(value).__name__}, which JSON cannot hold"
    except UnicodeEncodeError:
        return "contains a lone surrogate, which UTF-8 cannot hold"
    except (ValueError, OverflowError):
        if isinstance(value, (float, Decimal)):
            return "is NaN or Infinity, which JSON cannot hold"
        return f"is out of range for its type, {type(value).__name__}"
    return None
