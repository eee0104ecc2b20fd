"""The view that the three calls share. It takes nothing from the host's DRF defaults."""

from collections.abc import Iterable
from typing import Any

from django.core.exceptions import RequestDataTooBig, ValidationError
from django.db import connections, transaction
from django.utils.decorators import method_decorator
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables
from rest_framework.exceptions import APIException, ParseError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import JSONParser
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from django_webhooks.polling import openapi, problems


class AlwaysJSON(DefaultContentNegotiation):
    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        return JSONRenderer(), JSONRenderer.media_type


@method_decorator([never_cache, sensitive_post_parameters(), sensitive_variables()], "dispatch")
class ContractView(APIView):
    content_negotiation_class = AlwaysJSON
    parser_classes = [JSONParser]
    renderer_classes = [JSONRenderer]
    throttle_classes = []
    versioning_class = None
    schema = openapi.NamedSchema()

    @classmethod
    def as_view(cls, **initkwargs: Any) -> Any:
        view = super().as_view(**initkwargs)
        # A request-long transaction would hold the endpoint's lock, and on SQLite could not wait
        # for its turn to write.
        for alias in connections:
            view = transaction.non_atomic_requests(alias)(view)
        return view

    def handle_exception(self, exc: Exception) -> Any:
        if isinstance(exc, ValidationError):
            exc = ParseError(" ".join(exc.messages))
        elif isinstance(exc, RequestDataTooBig):
            exc = problems.TooLarge(_("The body is larger than this server accepts."))
        if not isinstance(exc, APIException):
            raise exc
        return problems.respond(exc, self.get_authenticate_header(self.request) or "")
