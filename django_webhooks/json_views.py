"""What polling and the management API share: JSON answers, and bodies as clients send them."""

import codecs
from collections.abc import Callable, Iterable
from functools import cached_property
from io import BytesIO
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.db import transaction
from django.http import HttpRequest
from django.utils.decorators import method_decorator
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables
from rest_framework import status
from rest_framework.exceptions import APIException, ParseError, UnsupportedMediaType
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

# Python's other codecs include some that are no charset, and slow, such as punycode.
_CHARSETS = ("ascii", "cp125", "iso8859", "utf-8", "utf-16", "utf-32")


class TooLarge(APIException):
    status_code = status.HTTP_413_REQUEST_ENTITY_TOO_LARGE
    default_code = "too_large"


class LengthRequired(APIException):
    status_code = status.HTTP_411_LENGTH_REQUIRED
    default_code = "length_required"


class AlwaysJSON(DefaultContentNegotiation):
    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type


class BoundedRequest(Request):
    def __init__(self, request: HttpRequest, limit: int, **options: Any) -> None:
        super().__init__(request, **options)
        self._django, self._limit = request, limit

    @cached_property
    def content(self) -> bytes:
        """The body, whether or not it came in chunks. If it names a charset, it becomes UTF-8."""
        body = _read(self._django, self._limit)
        charset = (self._django.content_params or {}).get("charset")
        if not charset:
            return body
        try:
            if not codecs.lookup(charset).name.startswith(_CHARSETS):
                raise LookupError
            return body.decode(charset).encode()
        except UnicodeError:
            raise ParseError(_("The body is not valid text in %s.") % charset) from None
        except (LookupError, ValueError):
            raise UnsupportedMediaType(self.content_type) from None

    @property
    def stream(self) -> BytesIO | None:
        """What DRF's parsers read."""
        return BytesIO(self.content) if self.content else None


def _read(request: HttpRequest, limit: int) -> bytes:
    declared = request.headers.get("Content-Length", "")
    too_large = TooLarge(_("The body is larger than %d KiB.") % (limit // 1024))
    if declared.isdecimal():
        if int(declared) > limit:
            raise too_large
        try:
            return request.body
        except RequestDataTooBig:
            raise TooLarge(_("The body is larger than this server accepts.")) from None
    # Under WSGI, Django reads a body with no length as empty.
    if request.META.get("wsgi.input_terminated"):
        try:
            body: bytes = request.META["wsgi.input"].read(limit + 1)
        except OSError:
            raise ParseError(_("The body is incomplete.")) from None
    elif "wsgi.input" in request.META and "Transfer-Encoding" in request.headers:
        raise LengthRequired(_("Send the body with a Content-Length."))
    else:
        body = request.read(limit + 1)
    if len(body) > limit:
        raise too_large
    return body


def _non_atomic(view: Callable[..., Any]) -> Callable[..., Any]:
    """A transaction as long as the request would hold its locks for longer, and on SQLite could
    not wait for its turn to write."""
    for alias in settings.DATABASES:
        view = transaction.non_atomic_requests(alias)(view)
    return view


@method_decorator([_non_atomic, sensitive_variables()], "dispatch")
class JSONView(APIView):
    """Answers with its first renderer, whatever the client accepts or the host's defaults say."""

    content_negotiation_class: Any = AlwaysJSON
    throttle_classes = ()
    versioning_class = None
    max_body_bytes = 64 * 1024

    def initialize_request(self, request: HttpRequest, *args: Any, **kwargs: Any) -> BoundedRequest:
        return BoundedRequest(
            request,
            self.max_body_bytes,
            parsers=self.get_parsers(),
            authenticators=self.get_authenticators(),
            negotiator=self.get_content_negotiator(),
            parser_context=self.get_parser_context(request),
        )
