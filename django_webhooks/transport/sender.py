"""Many requests at once on one thread, each from its start to its outcome."""

from collections.abc import Mapping, Sequence
from time import monotonic
from typing import Any, Generic, TypeVar

from django_webhooks.transport.addresses import Network
from django_webhooks.transport.connections import Connections
from django_webhooks.transport.logs import log_error
from django_webhooks.transport.loop import Steps
from django_webhooks.transport.oauth2 import OAuth2
from django_webhooks.transport.outcome import Outcome, Reason
from django_webhooks.transport.session import post_with_auth
from django_webhooks.transport.target import Target

Tag = TypeVar("Tag")


class Sender(Generic[Tag]):
    """One thread starts requests and waits for them. Only `wake` may be called from another."""

    def __init__(
        self,
        *,
        allowed_networks: Sequence[Network] = (),
        ca_bundle: str | None = None,
        proxy: str | None = None,
        user_agent: str = "django-webhooks",
    ) -> None:
        self._user_agent = user_agent
        self._connections = Connections(allowed_networks, ca_bundle, proxy)
        self._loop = self._connections.loop
        self._oauth2 = OAuth2(self._connections, user_agent)
        self._finished: list[tuple[Tag, Outcome]] = []
        self._in_flight = 0
        self._woken = False

    def __len__(self) -> int:
        """The requests whose outcome `wait` has yet to return."""
        return self._in_flight

    def __bool__(self) -> bool:
        return True

    def start(
        self, target: Target, headers: Mapping[str, str], body: bytes, timeout: float, tag: Tag
    ) -> None:
        """Never blocks or raises. `timeout` covers all from the name lookup to the response."""
        self._in_flight += 1
        self._loop.run(self._attempt(target, headers, body, monotonic() + timeout, tag))

    def wait(self, seconds: float) -> list[tuple[Tag, Outcome]]:
        """Does the work, until a request has ended, `wake` is called or the time is up."""
        until = monotonic() + seconds
        self._loop.turn(0 if self._finished or self._woken else until)
        while not (self._finished or self._woken) and monotonic() < until:
            self._loop.turn(until)
        finished, self._finished, self._woken = self._finished, [], False
        self._in_flight -= len(finished)
        return finished

    def wake(self) -> None:
        self._woken = True
        self._loop.wake()

    def post(
        self: "Sender[Any]", target: Target, headers: Mapping[str, str], body: bytes, timeout: float
    ) -> Outcome:
        """One request, for a sender that has no other in flight."""
        self.start(target, headers, body, timeout, None)
        while not (finished := self.wait(timeout)):
            pass
        return finished[0][1]

    def close(self) -> None:
        """Requests in flight are dropped, with no outcome."""
        self._connections.close()

    def _attempt(
        self, target: Target, own: Mapping[str, str], body: bytes, deadline: float, tag: Tag
    ) -> Steps[None]:
        try:
            headers = target.headers(own, self._user_agent)
            if target.oauth2:
                steps = self._oauth2.post(target, headers, body, deadline)
            elif target.auth:
                steps = post_with_auth(self._connections, target, headers, body, deadline)
            else:
                steps = self._connections.post(target, headers, body, deadline)
            outcome = yield from steps
        except Exception as error:
            log_error(f"Could not send to {target!r}", error)
            outcome = Outcome(Reason.OUR_FAULT, detail=type(error).__name__)
        self._finished.append((tag, outcome))
