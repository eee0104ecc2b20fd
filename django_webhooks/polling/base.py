"""The view that the three calls share. It takes nothing from the host's DRF defaults."""

from typing import Any

from django.core.exceptions import ValidationError
from django.utils.decorators import method_decorator
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from rest_framework.exceptions import APIException, ParseError
from rest_framework.parsers import JSONParser
from rest_framework.renderers import JSONRenderer

from django_webhooks.json_views import JSONView
from django_webhooks.polling import openapi, problems


@method_decorator([never_cache, sensitive_post_parameters()], "dispatch")
class ContractView(JSONView):
    parser_classes = [JSONParser]
    renderer_classes = [JSONRenderer]
    schema = openapi.NamedSchema()

    def handle_exception(self, exc: Exception) -> Any:
        if isinstance(exc, ValidationError):
            exc = ParseError(" ".join(exc.messages))
        if not isinstance(exc, APIException):
            raise exc
        return problems.respond(exc, self.get_authenticate_header(self.request) or "")
