"""A JSON Schema as the rows of a table."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from django_webhooks.profiles.envelope import Schema


class Field(NamedTuple):
    parent: str
    name: str
    type: str
    required: bool
    description: str
    values: list[str]


def fields_of(schema: Schema, parent: str = "") -> Iterator[Field]:
    schema = _without_null_branch(schema)
    for name, member in schema.get("properties", {}).items():
        member = _without_null_branch(member)
        values = [member["const"]] if "const" in member else member.get("enum", [])
        yield Field(
            parent,
            name,
            _type_of(member),
            required=name in schema.get("required", ()),
            description=str(member.get("description") or member.get("title", "")),
            values=[json.dumps(value, ensure_ascii=False, default=str) for value in values],
        )
        path = parent + name
        while "items" in member:
            member, path = member["items"], f"{path}[]"
        yield from fields_of(member, f"{path}.")
        if isinstance(each := member.get("additionalProperties"), dict):
            yield from fields_of(each, f"{path}.*.")


def _without_null_branch(schema: Schema) -> Schema:
    """Merges the two branches in which OpenAPI 3.1 writes a nullable object."""
    match schema.get("oneOf"):
        case [{"type": str(type_)} as only, {"type": "null"}]:
            merged = {**only, **schema, "type": [type_, "null"]}
            del merged["oneOf"]
            return merged
    return schema


def _type_of(schema: Schema) -> str:
    if branches := schema.get("oneOf") or schema.get("anyOf"):
        return " | ".join(dict.fromkeys(map(_type_of, branches)))
    type_ = schema.get("type", "JSON")
    first, *others = [type_] if isinstance(type_, str) else type_
    if "items" in schema:
        first = f"{first} ({_type_of(schema['items'])})"
    elif "format" in schema:
        first = f"{first} ({schema['format']})"
    return " | ".join([first, *others])
