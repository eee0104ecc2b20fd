"""Describes our views to drf-spectacular, whichever schema class the host has set."""

from typing import Any

from drf_spectacular.extensions import OpenApiSerializerFieldExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, OpenApiResponse

from django_webhooks.api.fields import Word
from django_webhooks.api.idempotency import HEADER
from django_webhooks.json_views import JSONView

_TEXT = {"type": "string"}
_PROBLEM = {
    "type": "object",
    "properties": {"detail": _TEXT, "code": _TEXT},
    "required": ["detail", "code"],
}
_BY_FIELD = {"type": "object", "additionalProperties": {"type": "array", "items": _TEXT}}

_ALWAYS = {401: "The caller is not authenticated.", 403: "The caller lacks a permission."}
_ON_ONE = {404: "No such object in the caller's tenants."}
_ON_WRITE = {
    409: "The state or profile does not allow it, or a request with this key is under way.",
    411: "The body has no Content-Length.",
    413: f"The body is larger than {JSONView.max_body_bytes // 1024} KiB.",
    415: "The body is not application/json.",
    422: f"The {HEADER} was used for a different request.",
}
_IDEMPOTENCY = OpenApiParameter(
    HEADER, str, "header", description="For 24 hours, a repeat gets the first response again."
)


class Annotations(AutoSchema):
    """Reads each handler's `@operation`."""

    view: Any

    def get_operation_id(self) -> str:
        return f"webhooks_{self.view.basename}_{self.view.action}".replace("-", "_")

    def get_tags(self) -> list[str]:
        return [f"Webhooks: {self.view.title}"]

    def get_summary(self) -> str:
        return self._docstring()[0]

    def get_description(self) -> str:  # type: ignore[override]
        needs = " and ".join(f"`{name}`" for name in self.view.operation.needs)
        return f"{self._docstring()[1]}\n\nNeeds the permission {needs}.".strip()

    def get_override_parameters(self) -> list[Any]:
        parameters: list[Any] = [_IDEMPOTENCY] if self.method == "POST" else []
        if self.view.detail:
            parameters.append(OpenApiParameter("id", self.view.id_type, "path"))
        if self.method == "GET" and self.view.operation.takes:
            parameters.append(self.view.operation.takes)
        return parameters

    def get_examples(self) -> list[OpenApiExample]:
        samples = self.view.operation.samples.items()
        return [OpenApiExample(title, body, request_only=True) for title, body in samples]

    def get_request_serializer(self) -> Any:
        return self.view.operation.takes

    def get_response_serializers(self) -> Any:
        operation = self.view.operation
        problems = {
            **_ALWAYS,
            **(_ON_ONE if self.view.detail else {}),
            **(_ON_WRITE if self.method != "GET" else {}),
            **operation.refusals,
        }
        return {
            **dict.fromkeys(
                filter(None, [operation.status, operation.other_status]), operation.returns
            ),
            400: OpenApiResponse({"anyOf": [_BY_FIELD, _PROBLEM]}, "The input is not valid."),
            **{status: OpenApiResponse(_PROBLEM, text) for status, text in problems.items()},
        }

    def _docstring(self) -> tuple[str, str]:
        summary, _, rest = (getattr(self.view, self.view.action).__doc__ or "").partition("\n")
        return summary.removesuffix("."), " ".join(rest.split())


class WordExtension(OpenApiSerializerFieldExtension):  # type: ignore[no-untyped-call]
    """Names our enums outright. Guessed names would collide with the host's, as `StatusEnum`."""

    target_class = Word

    def get_name(self) -> str:
        return str(self.target.name)

    def map_serializer_field(self, auto_schema: AutoSchema, direction: Any) -> dict[str, Any]:
        return {"type": "string", "enum": list(self.target.words())}
