"""A DRF serializer's output as one self-contained JSON Schema."""

from typing import Any

from django_webhooks.events import paths, serializing
from django_webhooks.profiles.envelope import Schema

# These keywords describe requests, or refer to components, which are inlined here.
_DROPPED = {"readOnly", "default", "discriminator", "x-spec-enum-id"}
_BRANCHES = ("allOf", "anyOf", "oneOf")


def schema_of(serializer: type[Any]) -> Schema:
    # Imported here: they load django.test, and would add 4 MB to every process of the host.
    from drf_spectacular.generators import SchemaGenerator
    from drf_spectacular.openapi import AutoSchema
    from rest_framework.views import APIView

    class Mapper(AutoSchema):
        def get_serializer_name(self, serializer: Any, direction: Any) -> str:
            # Two apps may each have an ItemSerializer.
            return f"{type(serializer).__name__}{id(type(serializer))}"

    if not paths.has_known_fields(serializer):
        return {"type": "object"}
    mapper = Mapper()
    mapper.view = APIView(request=None)
    generator: Any = SchemaGenerator
    mapper.registry = generator(patterns=[]).registry
    root = serializer(context=serializing.context_of({}))
    schema = mapper.resolve_serializer(root, "response").schema
    components = mapper.registry.build({}).get("schemas", {})
    return _inline(schema or {"type": "object"}, components, (id(schema),))


def _inline(schema: Schema, components: dict[str, Schema], ancestors: tuple[int, ...]) -> Schema:
    def inline(child: Schema) -> Schema:
        return _inline(child, components, ancestors)

    result = {key: value for key, value in schema.items() if key not in _DROPPED}
    for key in ("items", "additionalProperties"):
        if isinstance(result.get(key), dict):
            result[key] = inline(result[key])
    for key in _BRANCHES:
        if key in result:
            result[key] = [inline(branch) for branch in result[key]]
    if "properties" in result:
        sent = {
            name: inline(child)
            for name, child in result["properties"].items()
            if not child.get("writeOnly")
        }
        result["properties"] = sent
        result["required"] = [name for name in result.get("required", ()) if name in sent]
    if "$ref" in result:
        target = components.get(result.pop("$ref").rpartition("/")[2], {})
        if id(target) in ancestors:
            result = {"type": "object", **result}
        else:
            result = {**_inline(target, components, (*ancestors, id(target))), **result}
    if len(result.get("allOf", ())) == 1:
        result = {**result.pop("allOf")[0], **result}
    return from_openapi_30(result)


def from_openapi_30(schema: Schema) -> Schema:
    """The host's settings pick the OpenAPI version, and 3.0 is not quite JSON Schema."""
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if schema.get(exclusive) is True:
            schema[exclusive] = schema.pop(bound)
    if schema.pop("nullable", False):
        if isinstance(schema.get("type"), str):
            schema["type"] = [schema["type"], "null"]
        elif branches := next((key for key in ("oneOf", "anyOf") if key in schema), None):
            schema[branches].append({"type": "null"})
    return schema
