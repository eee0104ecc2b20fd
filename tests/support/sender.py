from contextlib import suppress
from functools import partial
from time import monotonic

from django_webhooks.transport import Sender


class BlockingSender(Sender):
    """Runs its loop inside `wait`, which returns each outcome with the request's tag."""

    def __init__(self, allowed_networks, ca_bundle, proxy=None, user_agent="django-webhooks"):
        super().__init__(allowed_networks, ca_bundle, proxy, user_agent)
        self.in_flight, self._finished, self._is_woken = 0, [], False

    def start(self, target, headers, body, timeout, tag):
        self.in_flight += 1
        super().start(target, headers, body, timeout, partial(self._finish, tag))

    def wait(self, seconds):
        """Until a request has ended, `wake` is called or the time is up."""
        until = monotonic() + seconds
        self.run(0)
        while not (self._finished or self._is_woken) and monotonic() < until:
            self.run(until - monotonic())
        finished, self._finished, self._is_woken = self._finished, [], False
        self.in_flight -= len(finished)
        return finished

    def wake(self):
        self._is_woken = True
        with suppress(RuntimeError):  # It is closed.
            self.loop.call_soon_threadsafe(self.loop.stop)

    def post(self, target, headers, body, timeout):
        """One request, while no other is in flight."""
        self.wait(0)  # Notices what became of the idle connections.
        self.start(target, headers, body, timeout, None)
        while not (finished := self.wait(timeout)):
            pass
        return finished[0][1]

    def close(self):
        if not self.loop.is_closed():
            super().close()

    def _finish(self, tag, outcome):
        self._finished.append((tag, outcome))
        self.loop.stop()
