"""What every view shares. Of the host's DRF defaults, only authentication applies."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

from django.core.exceptions import ValidationError
from django.http import HttpResponseBase
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from django_webhooks import access
from django_webhooks.api import authentication, errors, idempotency, wire
from django_webhooks.api.annotations import Annotations
from django_webhooks.api.fields import Body, FieldErrors
from django_webhooks.api.pagination import Pages
from django_webhooks.api.query import StrictFilters, query_of
from django_webhooks.api.resources import Resource
from django_webhooks.json_views import JSONView
from django_webhooks.list_filters import Filters
from django_webhooks.models import database
from django_webhooks.subscriptions import target

Handler = TypeVar("Handler", bound=Callable[..., Any])


@dataclass(frozen=True)
class Operation:
    """A handler's contract: the view enforces it, and the schema is written from it."""

    needs: tuple[str, ...]
    # The body or, for a GET, the query.
    takes: type[Body] | None = None
    returns: type[Resource] | dict[str, Any] | None = None
    status: int = 200
    other_status: int | None = None
    refusals: Mapping[int, str] = field(default_factory=dict)
    # Bodies for the API's page, by title. People send them unread, so they must do no harm.
    samples: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    # Members of the response that are never stored, and so are null when it is repeated.
    unrepeated: tuple[str, ...] = ()


def operation(*needs: str, **contract: Any) -> Callable[[Handler], Handler]:
    def decorate(handler: Handler) -> Handler:
        @wraps(handler)
        def handle(view: "Endpoints", request: Request, **path: str) -> Any:
            if request.method == "POST" and (key := idempotency.key_in(request)):
                return view.once(key, lambda: handler(view, request, **path))
            return handler(view, request, **path)

        vars(handle)["operation"] = Operation(needs, **contract)
        return cast("Handler", handle)

    return decorate


class Permitted(BasePermission):
    """Asks for the permissions in any tenant. Query sets and verbs ask in the one concerned."""

    def has_permission(self, request: Request, view: Any) -> bool:
        if not view.actor.id:
            return False
        # For a method that is not allowed, DRF goes on to answer 405.
        if request.method in view.allowed_methods:
            for name in view.operation.needs:
                view.actor.require(name)
        return True


class Endpoints(GenericViewSet[Any], JSONView):  # type: ignore[misc]
    authentication_classes = (authentication.ApiKeyAuthentication, *JSONView.authentication_classes)
    permission_classes = (Permitted,)
    parser_classes = (wire.Parser,)
    renderer_classes = (wire.Renderer,)
    filter_backends: Any = (StrictFilters,)
    pagination_class: Any = Pages
    metadata_class = None
    http_method_names = ["get", "head", "post", "patch", "delete"]
    schema: Any = Annotations()

    title: str
    filterset_class: type[Filters] = Filters
    lookup_field = lookup_url_kwarg = "id"
    lookup_value_regex = "[^/]+"
    id_type: type = int
    # The tenant that the request acts in, once it is known.
    tenant_id: int | None = None

    def get_authenticate_header(self, request: Request) -> Any:
        """The host's own challenge, unless the caller sent an API key."""
        ours, *hosts = self.get_authenticators()
        first = hosts[0] if hosts and not authentication.key_in(request) else ours
        return first.authenticate_header(request)

    def get_exception_handler(self) -> Any:
        return errors.respond

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        final: HttpResponseBase = super().finalize_response(request, response, *args, **kwargs)
        final["Cache-Control"] = "no-store"
        return final

    @property
    def operation(self) -> Operation:
        return getattr(self, self.action).operation  # type: ignore[no-any-return]

    @cached_property
    def actor(self) -> access.Actor:
        auth: object = self.request.auth
        return (
            auth if isinstance(auth, access.Actor) else access.user_actor(self.request.user, "api")
        )

    @property
    def to_see(self) -> str | None:
        """The permission that finds an object. A verb refuses by itself, with 403 and not 404."""
        return self.operation.needs[0] if self.request.method in ("GET", "HEAD") else None

    def get_object(self) -> Any:
        found = super().get_object()
        self.tenant_id = getattr(found, "tenant_id", None)
        return found

    def once(self, key: str, act: Callable[[], Response]) -> Response:
        with idempotency.claim(self.actor, key, self.request) as row:
            if row.encrypted_response:
                for name in self.operation.needs:
                    self.actor.require(name, row.tenant_id)
                return idempotency.stored_response(row)
            # The work and its response commit together, or a repeat could do the work again.
            with target.names_looked_up(dict(self.request.data)), database.atomic():
                response = act()
                kept = {**response.data, **dict.fromkeys(self.operation.unrepeated)}
                idempotency.store(row, self.tenant_id, response.status_code, kept)
        return response

    def read_fields(self) -> tuple[dict[str, Any], FieldErrors]:
        """The fields whose types are right, and the errors of the others."""
        is_read = self.request.method in ("GET", "HEAD")
        given = query_of(self.request) if is_read else dict(self.request.data)
        return (self.operation.takes or Body)().read(given)

    def read_body(self) -> dict[str, Any]:
        """The checked fields. An operation that takes none refuses any."""
        values, refused = self.read_fields()
        if refused:
            raise ValidationError(refused)
        return values

    def get_serializer_class(self) -> Any:
        return self.operation.returns

    def answer(self, result: object) -> Response:
        return Response(self.get_serializer(result).data, self.operation.status)

    def page(self, prepare: Callable[[Any], object] = list) -> Response:
        rows = self.paginate_queryset(self.filter_queryset(self.get_queryset()))
        return self.get_paginated_response(self.get_serializer(prepare(rows), many=True).data)
