"""A plausible value for a JSON Schema, the same every time."""

import math
import re
from typing import Any

from django_webhooks.profiles.envelope import Schema

_BY_FORMAT = {
    "date": "2026-03-14",
    "date-time": "2026-03-14T12:30:00Z",
    "duration": "00:30:00",
    "email": "customer@example.com",
    "ipv4": "203.0.113.7",
    "ipv6": "2001:db8::7",
    "time": "12:30:00",
    "uri": "https://example.com/resource",
    "uuid": "3f2b8c1e-5d47-4a96-b0e3-7c19a4d2f685",
}
# How drf-spectacular spells a DecimalField's digits before and after the point.
_DECIMAL_DIGITS = re.compile(r"0\?|\{0,(\d+)\}")


def example_of(schema: Schema) -> Any:
    if "example" in schema:
        return schema["example"]
    for listed in ("examples", "enum"):
        if schema.get(listed):
            return schema[listed][0]
    if "const" in schema:
        return schema["const"]
    for branches in ("oneOf", "anyOf", "allOf"):
        if schema.get(branches):
            return example_of(schema[branches][0])
    type_ = schema.get("type", "object")
    match type_ if isinstance(type_, str) else type_[0]:
        case "object":
            return _object(schema.get("properties", {}))
        case "array":
            count = min(max(schema.get("minItems", 1), 1), schema.get("maxItems", math.inf))
            return [example_of(schema.get("items", {}))] * count
        case "string":
            return _text(schema)
        case "integer" | "number":
            return _number(schema)
        case "boolean":
            return True
    return None


def _object(members: dict[str, Schema]) -> dict[str, Any]:
    example = {name: example_of(child) for name, child in members.items()}
    texts = [name for name in members if example[name] == "text"]
    for name, child in members.items():
        if texts and _is_changes(child):
            example[name] = {texts[-1]: {"old": "earlier text", "new": "text"}}
    return example


def _is_changes(schema: Schema) -> bool:
    """Whether this is the schema of a ChangesField, whose keys name the members beside it."""
    each = schema.get("additionalProperties")
    return isinstance(each, dict) and each.get("required") == ["old", "new"]


def _text(schema: Schema) -> str:
    if schema.get("format") == "decimal":
        digits = _DECIMAL_DIGITS.findall(schema.get("pattern", ""))
        whole, places = (int(count or 0) for count in digits) if len(digits) == 2 else (2, 2)
        return f"{'19'[:whole] or '0'}.{'9'.ljust(places, '0')[:places]}".removesuffix(".")
    if schema.get("format") in _BY_FORMAT:
        return _BY_FORMAT[schema["format"]]
    return "text".ljust(schema.get("minLength", 0), "t")[: schema.get("maxLength")]


def _number(schema: Schema) -> float:
    low: Any = schema.get("minimum", schema.get("exclusiveMinimum", -math.inf))
    high: Any = schema.get("maximum", schema.get("exclusiveMaximum", math.inf))
    if low < 1 < high:
        return 1
    if "minimum" in schema or "maximum" in schema:
        nearest: float = schema.get("minimum", high)
        return nearest
    middle: float = min(low + 1, (low + high) / 2) if low > -math.inf else high - 1
    return middle
