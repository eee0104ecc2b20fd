"""A `requests` session whose traffic goes through the guarded connections."""

from collections.abc import Mapping
from contextlib import suppress
from io import BytesIO
from time import monotonic
from typing import Any

from requests import PreparedRequest, Request, Response, Session
from requests.adapters import BaseAdapter

from django_webhooks.transport.connections import Connections
from django_webhooks.transport.loop import Steps
from django_webhooks.transport.outcome import Outcome, Reason
from django_webhooks.transport.resolver import in_thread
from django_webhooks.transport.target import Target
from django_webhooks.transport.transfer import Transfer

# A thread's result may come this many seconds after the deadline of its last request.
GRACE_SECONDS = 0.75


class NoResponse(Exception):
    """The adapter's `outcome` says why."""


class GuardedAdapter(BaseAdapter):
    """Blocks its thread while the loop makes the request."""

    def __init__(self, connections: Connections, target: Target, deadline: float) -> None:
        self._connections, self._target, self._deadline = connections, target, deadline
        self.outcome = Outcome(Reason.TIMEOUT)

    def send(self, request: PreparedRequest, *args: Any, **kwargs: Any) -> Response:
        response = Response()
        response.request, response.url = request, request.url or ""
        response.connection = self  # type: ignore[assignment]

        def read(transfer: Transfer) -> None:
            response.headers.update(transfer.headers())
            response.headers.pop("location", None)  # The session would prepare to follow it.
            response.raw = BytesIO(transfer.body)

        headers = {name: _text(value) for name, value in request.headers.items()}
        body = request.body.encode() if isinstance(request.body, str) else request.body or b""
        # An auth class may have added to the URL.
        target = self._target.at(response.url)
        steps = self._connections.post(target, headers, body, self._deadline, read)
        if (seconds := self._deadline - monotonic()) <= 0:
            self.outcome = Outcome(Reason.TIMEOUT)
            raise NoResponse
        self.outcome = self._connections.loop.submit(steps).result(seconds + GRACE_SECONDS)
        if self.outcome.status is None:
            raise NoResponse
        response.status_code = self.outcome.status
        return response

    def close(self) -> None:
        pass


class GuardedSession(Session):
    """Made for one attempt, so that no cookie passes from one tenant to another."""

    def __init__(self, connections: Connections, target: Target, deadline: float) -> None:
        super().__init__()
        self.trust_env = False
        self._url = target.url
        self.adapter = GuardedAdapter(connections, target, deadline)
        self.adapters.clear()
        self.mount("https://", self.adapter)

    def call(self, headers: Mapping[str, str], data: Any, auth: Any) -> Response:
        request = Request("POST", self._url, dict(headers), data=data).prepare()
        request.url = self._url  # requests quotes it anew, which can break a signed query.
        request.prepare_auth(auth)
        return self.send(request, allow_redirects=False)


def post_with_auth(
    connections: Connections,
    target: Target,
    headers: Mapping[str, str],
    body: bytes,
    deadline: float,
) -> Steps[Outcome]:
    """On a thread: an auth class may block to fetch credentials, or answer a challenge."""

    def post() -> Outcome:
        session = GuardedSession(connections, target, deadline)
        with suppress(NoResponse):
            session.call(headers, body, target.auth)
        return session.adapter.outcome

    posting = in_thread(post)
    yield posting, deadline + GRACE_SECONDS
    if not posting.done():
        return Outcome(Reason.OUR_FAULT, detail="The auth class took too long")
    return posting.result()


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value
