"""One response, as llhttp parses it. Only what an attempt records is kept."""

import httptools

from django_webhooks.transport.outcome import (
    MAX_DETAIL_BYTES,
    MAX_EXCERPT_BYTES,
    Failure,
    Outcome,
    Reason,
    storable,
)
from django_webhooks.transport.urls import mask_url

MAX_HEAD_BYTES = 64 * 1024
# Past this, a new connection is cheaper than reading on in order to keep this one.
MAX_DRAINED_BYTES = 128 * 1024


class Response:
    """Fed with bytes until `finished`. The `on_` methods are the parser's callbacks."""

    status: int | None = None  # Set once the final headers are all in.
    received = 0
    finished = False
    reusable = False  # The response ended cleanly, and nothing came after it.

    _announced: int | None = None
    _keep_alive = False
    _body = b""
    _location = b""
    _retry_after = b""

    def __init__(self) -> None:
        self._parser = httptools.HttpResponseParser(self)
        # Small servers get these wrong, and other clients forgive them. The danger is to
        # proxies, which pass a message on to a parser that may read it differently.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_chunked_length=True, lenient_optional_cr_before_lf=True
        )

    def feed(self, data: bytes) -> None:
        self.received += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            # A status line is an answer even when the headers after it are malformed.
            self.status = self.status or self._announced
            if self.status is None or self.status < 200:
                raise Failure(Reason.BAD_RESPONSE) from error
            self.finished, self.reusable = True, False
        if self.status is None and self.received > MAX_HEAD_BYTES:
            raise Failure(Reason.BAD_RESPONSE, f"Headers over {MAX_HEAD_BYTES // 1024} KiB")
        if self.received > MAX_DRAINED_BYTES:
            self.finished = True

    def close(self) -> None:
        del self._parser  # It points back here, and the cycle would wait for the collector.

    def outcome(self) -> Outcome:
        assert self.status is not None
        reason = Reason.for_status(self.status)
        detail = ""
        if self._location and reason is Reason.REDIRECT:
            location = mask_url(self._location.decode(errors="replace"))
            detail = storable(location.encode(), MAX_DETAIL_BYTES)
        excerpt = storable(self._body, MAX_EXCERPT_BYTES) if self._body else ""
        retry_after = storable(self._retry_after, MAX_DETAIL_BYTES) if self._retry_after else ""
        return Outcome(reason, self.status, excerpt, detail, retry_after)

    def on_message_begin(self) -> None:
        if self.finished:
            raise httptools.HttpParserError("A second response to one request.")

    def on_status(self, phrase: bytes) -> None:
        self._announced = self._parser.get_status_code()

    def on_header(self, name: bytes, value: bytes) -> None:
        name = name.lower()
        if name == b"location":
            self._location = value.strip()
        elif name == b"retry-after":
            self._retry_after = value.strip()

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status < 200:
            self._location = self._retry_after = b""
        else:
            self.status = status
            self._keep_alive = self._parser.should_keep_alive()

    def on_body(self, data: bytes) -> None:
        if self.status is not None:
            self._body += data[: MAX_EXCERPT_BYTES - len(self._body)]

    def on_message_complete(self) -> None:
        if self.status is not None:
            self.finished, self.reusable = True, self._keep_alive
