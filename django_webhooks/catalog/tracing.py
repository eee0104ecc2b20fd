"""The JSON Schema of what a profile makes of an event's data, read off the bodies that it makes.

A part of the body gets the schema of a part of the data if the two are equal, and stay equal when
that part of the data changes. So nesting, renaming, spreading and leaving out are all followed.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from django_webhooks.catalog.fields import without_null_branch
from django_webhooks.catalog.serializers import Schema

Path = tuple[str | int, ...]

_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}


@dataclass(frozen=True)
class Tracer:
    render: Callable[[Any], Any]  # from data to the decoded body
    data: dict[str, Any]
    schema: Schema  # of the data
    known: Mapping[str | int, Schema]  # the schemas of the envelope's own values, by value

    def body_schema(self) -> Schema:
        body = least = self.render(self.data)
        with suppress(Exception):  # The profile needs a member that the schema calls optional.
            least = self.render(_required_part(self.data, self.schema))
        return self._describe(body, (), least)

    def _describe(self, value: Any, path: Path, least: Any) -> Schema:
        """`least` is the same part of a body made with no optional data."""
        for source, part, schema in _parts(self.data, self.schema, ()):
            if schema and _same(part, value) and self._is_copied(source, path, part):
                return schema
        if isinstance(value, dict):
            always = least if isinstance(least, dict) else value
            members = {
                key: self._describe(member, (*path, key), always.get(key, member))
                for key, member in value.items()
            }
            required = [key for key in value if key in always]
            return {"type": "object", "properties": members, "required": required}
        if isinstance(value, list):
            items = self._describe_items(value, path, least)
            return {"type": "array", "items": items[0] if len(items) == 1 else {"anyOf": items}}
        if type(value) in (str, int) and value in self.known:
            return self.known[value]
        return {"type": _JSON_TYPES[type(value)]} if value is not None else {}

    def _describe_items(self, items: list[Any], path: Path, least: Any) -> list[Schema]:
        always = least if isinstance(least, list) and len(least) == len(items) else items
        schemas: list[Schema] = []
        for index, item in enumerate(items):
            if (schema := self._describe(item, (*path, index), always[index])) not in schemas:
                schemas.append(schema)
        return schemas or [{}]

    def _is_copied(self, source: Path, target: Path, part: Any) -> bool:
        changed = _changed(part)
        try:
            body = self.render(_replaced(self.data, source, changed))
        except Exception:
            # The profile parses this value, and so refused the changed one.
            return source[-1:] == target[-1:]
        try:
            return _same(_at(body, target), changed)
        except (LookupError, TypeError):
            return False


def _parts(value: Any, schema: Schema, path: Path) -> Iterator[tuple[Path, Any, Schema]]:
    yield path, value, schema
    schema = without_null_branch(schema)
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _parts(member, schema.get("properties", {}).get(key, {}), (*path, key))
    elif isinstance(value, list) and value:
        yield from _parts(value[0], schema.get("items", {}), (*path, 0))


def _required_part(value: Any, schema: Schema) -> Any:
    schema = without_null_branch(schema)
    if isinstance(value, list):
        return [_required_part(item, schema.get("items", {})) for item in value]
    if not isinstance(value, dict) or "properties" not in schema:
        return value
    return {
        key: _required_part(member, schema["properties"].get(key, {}))
        for key, member in value.items()
        if key in schema.get("required", ())
    }


def _changed(value: Any) -> Any:
    match value:
        case dict():
            return {**value, "an_added_member": "x"}
        case list():
            return [*map(_changed, value), *value] or ["x"]
        case bool():
            return not value
        case int() | float():
            return value + 1
    return f"{value}aZ"


def _same(one: Any, other: Any) -> bool:
    return type(one) is type(other) and bool(one == other)  # In Python, True == 1.


def _at(value: Any, path: Path) -> Any:
    for step in path:
        value = value[step]
    return value


def _replaced(data: Any, path: Path, part: Any) -> Any:
    if not path:
        return part
    data = deepcopy(data)
    _at(data, path[:-1])[path[-1]] = part
    return data
