"""What every view shares. Of the host's DRF defaults, only authentication applies."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from django.conf import settings
from django.db import transaction
from django.http import HttpResponseBase
from django.utils.decorators import method_decorator
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from django_webhooks.access.history import History
from django_webhooks.api import errors, wire
from django_webhooks.api.annotations import Annotations
from django_webhooks.api.fields import Body
from django_webhooks.api.filters import Filters, StrictFilters
from django_webhooks.api.pagination import Pages
from django_webhooks.api.resources import Resource
from django_webhooks.tenants import Scope

Handler = TypeVar("Handler", bound=Callable[..., Any])


@dataclass(frozen=True)
class Operation:
    """A handler's contract: the view enforces it, and the schema is written from it."""

    needs: tuple[str, ...]
    takes: type[Body] | None = None
    returns: type[Resource] | None = None
    status: int = 200
    refusals: Mapping[int, str] = field(default_factory=dict)


def operation(*needs: str, **contract: Any) -> Callable[[Handler], Handler]:
    def decorate(handler: Handler) -> Handler:
        vars(handler)["operation"] = Operation(needs, **contract)
        return handler

    return decorate


class Permitted(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        user = request.user
        if not (user and user.is_authenticated and user.is_active):
            return False
        if request.method not in view.allowed_methods:
            return True  # DRF goes on to answer 405.
        for name in view.operation.needs:
            if not user.has_perm(f"django_webhooks.{name}"):
                raise PermissionDenied(_("You need the permission %s.") % name)
        return True


@method_decorator(sensitive_variables(), "dispatch")
class Endpoints(GenericViewSet[Any]):
    permission_classes = (Permitted,)
    parser_classes = (wire.Parser,)
    renderer_classes = (wire.Renderer,)
    content_negotiation_class: Any = wire.AlwaysJson
    filter_backends: Any = (StrictFilters,)
    pagination_class: Any = Pages
    throttle_classes = ()
    versioning_class = None
    metadata_class = None
    http_method_names = ["get", "head", "post", "patch", "delete"]
    schema: Any = Annotations()

    title: str
    filterset_class: type[Filters] = Filters
    lookup_field = lookup_url_kwarg = "id"
    lookup_value_regex = "[^/]+"
    id_type: type = int

    @classmethod
    def as_view(cls, actions: Any = None, **options: Any) -> Any:
        # Operations commit by themselves. ATOMIC_REQUESTS would hold their locks for longer.
        view = super().as_view(actions, **options)
        for alias in settings.DATABASES:
            view = transaction.non_atomic_requests(alias)(view)
        return view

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
    def scope(self) -> Scope:
        return Scope(self.request.user)

    @property
    def history(self) -> History:
        return History(self.request.user, prefix="API: ")

    def read_body(self) -> dict[str, Any]:
        """The checked fields. An operation that takes none refuses any."""
        headers = self.request.headers
        # DRF would take such a body for an empty one.
        if "Transfer-Encoding" in headers and not headers.get("Content-Length"):
            raise errors.Refusal(411, _("Send the body with a Content-Length."), "length_required")
        body = (self.operation.takes or Body)(data=dict(self.request.data))
        body.is_valid(raise_exception=True)
        return dict(body.validated_data)

    def get_serializer_class(self) -> Any:
        return self.operation.returns

    def answer(self, result: object) -> Response:
        return Response(self.get_serializer(result).data, self.operation.status)

    def page(self) -> Response:
        rows = self.paginate_queryset(self.filter_queryset(self.get_queryset()))
        return self.get_paginated_response(self.get_serializer(rows, many=True).data)
