"""Many requests at once on one thread, each from its start to its outcome."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any, Generic, TypeVar

from django_webhooks.logs import log_error
from django_webhooks.transport.outcome import Outcome
from django_webhooks.transport.pool import Pool, our_fault
from django_webhooks.transport.target import Target

if sys.platform == "win32":
    from asyncio import new_event_loop
else:
    from uvloop import new_event_loop

Tag = TypeVar("Tag")


class Sender(Generic[Tag]):
    """One thread starts requests and waits for them. Only `wake` may be called from another.

    The event loop runs only inside `wait`, so the caller's own code is never asynchronous.
    """

    def __init__(self, **options: Any) -> None:
        """Takes the options of `Pool`."""
        self.pool = Pool(**options)
        self._loop = self.pool.loop = new_event_loop()
        # The default handler logs with `exc_info`, whose variables hold secrets.
        self._loop.set_exception_handler(
            lambda _, facts: log_error(facts["message"], facts.get("exception", Exception()))
        )
        self._finished: list[tuple[Tag, Outcome]] = []
        # The requests whose outcome `wait` has yet to return.
        self.in_flight = 0
        self._woken = False

    def start(
        self, target: Target, headers: Mapping[str, str], body: bytes, timeout: float, tag: Tag
    ) -> None:
        """Never blocks or raises. `timeout` covers all from the name lookup to the response."""
        self.in_flight += 1
        deadline, done = monotonic() + timeout, partial(self._finish, tag)
        try:
            if target.auth:
                target.auth(self.pool, target, headers, body, deadline, done)
            else:
                self.pool.post(target, headers, body, deadline, done)
        except Exception as error:
            done(our_fault(error))

    def wait(self, seconds: float) -> list[tuple[Tag, Outcome]]:
        """Does the work, until a request has ended, `wake` is called or the time is up."""
        timer = self._loop.call_later(0 if self._finished or self._woken else seconds, self.wake)
        self._loop.run_forever()
        while not (self._finished or self._woken):
            self._loop.run_forever()
        timer.cancel()
        finished, self._finished, self._woken = self._finished, [], False
        self.in_flight -= len(finished)
        return finished

    def wake(self) -> None:
        self._woken = True
        with suppress(RuntimeError):  # It is closed.
            self._loop.call_soon_threadsafe(self._loop.stop)

    def post(
        self: "Sender[Any]", target: Target, headers: Mapping[str, str], body: bytes, timeout: float
    ) -> Outcome:
        """One request, for a sender that has no other in flight."""
        self.wait(0)  # Notices what became of the idle connections.
        self.start(target, headers, body, timeout, None)
        while not (finished := self.wait(timeout)):
            pass
        return finished[0][1]

    def close(self) -> None:
        """Requests in flight are dropped, with no outcome."""
        if not self._loop.is_closed():
            closing = self._loop.create_task(self.pool.close())
            while not closing.done():
                self.wait(0)
            self._loop.close()

    def _finish(self, tag: Tag, outcome: Outcome) -> None:
        if not self._finished:
            self._loop.stop()
        self._finished.append((tag, outcome))
