"""The OpenAPI document of our routes, and of the webhooks that we send."""

from threading import Lock
from typing import Any

from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.settings import SPECTACULAR_DEFAULTS, patched_settings
from rest_framework.request import Request
from rest_framework.response import Response

from django_webhooks import registry
from django_webhooks.api.base import Endpoints, operation
from django_webhooks.catalog.schemas import envelope_schema
from django_webhooks.conf import conf
from django_webhooks.profiles import Profile

# Of the host's settings, only those about authentication describe our routes too.
_LEFT_ALONE = ("SERVE_", "DEFAULT_GENERATOR_CLASS", "OAUTH2_", "AUTHENTICATION_")
_SETTINGS = {
    **{
        key: value for key, value in SPECTACULAR_DEFAULTS.items() if not key.startswith(_LEFT_ALONE)
    },
    "OAS_VERSION": "3.1.0",
    "TITLE": "Webhooks",
    "VERSION": "1",
    "PREPROCESSING_HOOKS": [f"{__name__}.only_ours"],
    "POSTPROCESSING_HOOKS": [],
}
# drf-spectacular's settings are global, and two patches at once would never be undone.
_patching = Lock()


class DocumentEndpoints(Endpoints):
    schema = None

    @operation()
    def retrieve(self, request: Request, **path: str) -> Response:
        urlconf = getattr(request, "urlconf", None)
        return Response(build(urlconf, request.META.get("SCRIPT_NAME", "")))


def build(urlconf: str | None = None, script_name: str = "") -> dict[str, Any]:
    with _patching, patched_settings(_SETTINGS):
        generator: Any = SchemaGenerator
        document = generator(urlconf=urlconf).get_schema(public=True)
    webhooks = {
        f"{type_.name} ({name})": {"post": _webhook(name, profile, type_)}
        for name, profile in conf.profiles.items()
        for type_ in registry.carried_by(name)
    }
    return {**document, "servers": [{"url": script_name or "/"}], "webhooks": webhooks}


def only_ours(endpoints: list[Any]) -> list[Any]:
    return [each for each in endpoints if each[-1].cls.__module__.startswith("django_webhooks.")]


def _webhook(name: str, profile: Profile, type_: registry.Declaration) -> dict[str, Any]:
    seconds = profile.timeout.total_seconds()
    return {
        "operationId": f"{name}:{type_.name}",
        "summary": str(type_.label or type_.name),
        "tags": [f"Events sent: {name}"],
        "parameters": [
            {"name": header, "in": "header", "required": True, "schema": {"type": "string"}}
            for header in profile.header_names
            if header.lower() != "content-type"
        ],
        "requestBody": {
            "required": True,
            "content": {"application/json": {"schema": envelope_schema(profile, type_)}},
        },
        "responses": {
            "2XX": {"description": f"Delivered, if it comes within {seconds:g} seconds."},
            "default": {"description": f"Failed. There are up to {profile.max_attempts} attempts."},
        },
    }
