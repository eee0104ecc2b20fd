"""A `requests` session whose traffic goes through the guarded connections."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from io import BytesIO
from time import monotonic
from typing import Any

from requests import PreparedRequest, Request, Response, Session
from requests.adapters import BaseAdapter
from requests.auth import AuthBase

from django_webhooks.transport.exchange import Done, Exchange
from django_webhooks.transport.outcome import Outcome, Reason
from django_webhooks.transport.resolver import in_thread, until_done
from django_webhooks.transport.sender import Sender
from django_webhooks.transport.stalls import STALLED
from django_webhooks.transport.target import Target

# A thread's result may come this many seconds after the deadline of its last request.
GRACE_SECONDS = 0.75
TOO_LONG = Outcome(Reason.OUR_FAULT, detail="Authentication took too long")


class NoResponse(Exception):
    """The adapter's `outcome` says why."""


class GuardedAdapter(BaseAdapter):
    """Blocks its thread while the loop makes the request."""

    def __init__(self, sender: Sender, target: Target, deadline: float) -> None:
        self._sender = sender
        self._target = target
        self._began = monotonic()
        self._deadline = deadline
        self.outcome = TOO_LONG  # Until a request has been made.

    def send(self, request: PreparedRequest, *args: Any, **kwargs: Any) -> Response:
        headers = {name: _text(value) for name, value in request.headers.items()}
        body = request.body.encode() if isinstance(request.body, str) else request.body or b""
        # An auth class may have added to the URL.
        target = self._target
        ended = Future[Outcome]()
        if request.url != target.url:
            target = target.at(request.url or "")

        async def start() -> Exchange:
            if self._sender.stalls.any_since(self._began):
                self.outcome = STALLED
                raise NoResponse
            return self._sender.send(target, headers, body, self._deadline, ended.set_result)

        if (seconds := self._deadline - monotonic()) <= 0:
            if self.outcome is not TOO_LONG:
                self.outcome = Outcome(Reason.TIMEOUT)
            raise NoResponse
        exchange = asyncio.run_coroutine_threadsafe(start(), self._sender.loop).result(seconds)
        self.outcome = ended.result(seconds + GRACE_SECONDS)
        if self.outcome.status is None:
            raise NoResponse
        response = Response()
        response.request = request
        response.url = target.url
        response.raw = BytesIO(exchange.body)
        response.connection = self  # type: ignore[assignment]
        response.status_code = self.outcome.status
        response.headers.update({_text(name): _text(v) for name, v in exchange.headers.items()})
        response.headers.pop("location", None)  # The session would prepare to follow it.
        return response

    def close(self) -> None:
        pass


class GuardedSession(Session):
    """Made for one attempt, so that no cookie passes from one tenant to another."""

    def __init__(self, sender: Sender, target: Target, deadline: float) -> None:
        super().__init__()
        self.trust_env = False
        self._url = target.url
        self.adapter = GuardedAdapter(sender, target, deadline)
        self.adapters.clear()
        self.mount("https://", self.adapter)

    def call(self, headers: Mapping[str, str], data: Any, auth: Any) -> Response:
        request = Request("POST", self._url, dict(headers), data=data).prepare()
        request.url = self._url  # requests quotes it anew, which can break a signed query.
        request.prepare_auth(auth)
        return self.send(request, allow_redirects=False)


class AuthClass:
    """A `requests` auth object. It runs on a thread, since it may block or answer a challenge."""

    def __init__(self, auth: AuthBase) -> None:
        self._auth = auth

    def __call__(
        self,
        sender: Sender,
        target: Target,
        headers: Mapping[str, str],
        body: bytes,
        deadline: float,
        done: Done,
    ) -> None:
        def call() -> Outcome:
            session = GuardedSession(sender, target, deadline)
            with suppress(NoResponse):
                session.call(target.headers(headers, sender.user_agent), body, self._auth)
            return session.adapter.outcome

        async def wait() -> None:
            calling = in_thread(call)
            await until_done(calling, deadline + GRACE_SECONDS)
            done(calling.result() if calling.done() else TOO_LONG)

        sender.spawn(wait(), done)


def _text(value: str | bytes) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else value
