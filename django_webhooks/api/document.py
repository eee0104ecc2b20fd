"""The OpenAPI document of our routes, and of the webhooks that we send."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.settings import spectacular_settings
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.schemas.generators import EndpointEnumerator

from django_webhooks import access, registry, subscriptions
from django_webhooks.access.choosing import tenant_choices
from django_webhooks.api.base import Endpoints, operation
from django_webhooks.api.reference import guide_path
from django_webhooks.api.wire import Renderer
from django_webhooks.catalog.schemas import envelope_schema
from django_webhooks.catalog.serializers import from_openapi_30
from django_webhooks.conf import conf
from django_webhooks.profiles import Profile

INTRODUCTION = (
    "Manage webhook subscriptions, and see what became of each event. Send an API key as "
    "`Authorization: Bearer`. A POST with an `Idempotency-Key` is safe to repeat."
)


class DocumentEndpoints(Endpoints):
    schema = None

    @operation()
    def retrieve(self, request: Request, **path: str) -> Response:
        document = build(getattr(request, "urlconf", None), request.META.get("SCRIPT_NAME", ""))
        _name_a_tenant(document, self.actor)
        return Response(document)


def build(urlconf: str | None = None, script_name: str = "") -> dict[str, Any]:
    # `get_schema` would run the host's hooks and use its titles and prefixes. Those settings are
    # global, so setting them aside would change the host's own schema in another thread.
    generator: Any = SchemaGenerator
    generator = generator(patterns=[])
    paths: dict[str, Any] = defaultdict(dict)
    for path, method, callback in _our_routes(urlconf):
        view = generator.create_view(callback, method)
        described = view.schema.get_operation(path, path, "^/", method, generator.registry)
        paths[path][method.lower()] = described
    schemes = spectacular_settings.APPEND_COMPONENTS.get("securitySchemes", {})
    routes = {"paths": paths, "components": generator.registry.build({"securitySchemes": schemes})}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Webhooks", "version": "1", "description": _description(urlconf)},
        "servers": [{"url": script_name or "/"}],
        **json.loads(Renderer().render(routes), object_hook=from_openapi_30),
        "webhooks": dict(_webhooks()),
    }


def _our_routes(urlconf: str | None) -> Iterator[tuple[str, str, Any]]:
    for path, method, callback in EndpointEnumerator(urlconf=urlconf).get_api_endpoints():
        if callback.cls.__module__.startswith("django_webhooks."):
            yield path, method, callback


def _description(urlconf: str | None) -> str:
    links = [
        f"[{name}]({path})"
        for name in conf.profiles
        if registry.carried_by(name) and (path := guide_path(name, urlconf))
    ]
    guides = f"Guides to receiving and verifying, by profile: {', '.join(links)}." if links else ""
    return f"{INTRODUCTION}\n\n{guides}".strip()


def _name_a_tenant(document: dict[str, Any], actor: access.Actor) -> None:
    """Without it, the samples that create something fail for a reader with several tenants."""
    choices = tenant_choices(actor)
    tenant = next(filter(subscriptions.profiles_for, choices), None)
    for path, methods in document["paths"].items():
        if tenant and "{" not in path and "post" in methods:
            content = methods["post"].get("requestBody", {}).get("content", {})
            for sample in content.get("application/json", {}).get("examples", {}).values():
                sample["value"] = {"tenant": tenant.key, **sample["value"]}


def _webhooks() -> Iterator[tuple[str, dict[str, Any]]]:
    for name, profile in conf.profiles.items():
        for type_ in registry.carried_by(name):
            for version in [*type_.versions] or [""]:
                title = (
                    f"{type_.name} ({name}, version {version})"
                    if version
                    else f"{type_.name} ({name})"
                )
                yield title, {"post": _webhook(name, profile, type_, version)}


def _webhook(
    name: str, profile: Profile, type_: registry.Declaration, version: str
) -> dict[str, Any]:
    seconds = profile.timeout.total_seconds()
    schema = envelope_schema(profile, type_, version or None)
    return {
        "operationId": f"{name}:{type_.name}:{version}".removesuffix(":"),
        "summary": str(type_.label or type_.name),
        "tags": [f"Events sent: {name}"],
        "parameters": [
            {"name": header, "in": "header", "required": True, "schema": {"type": "string"}}
            for header in profile.header_names
            if header.lower() != "content-type"
        ],
        "requestBody": {
            "required": True,
            "content": {"application/json": {"schema": schema}},
        },
        "responses": {
            "2XX": {"description": f"Delivered, if it comes within {seconds:g} seconds."},
            "default": {"description": f"Failed. There are up to {profile.max_attempts} attempts."},
        },
    }
