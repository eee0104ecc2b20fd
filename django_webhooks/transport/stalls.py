"""Notices when the event loop has stood still, as it does in a frozen process.

What began before a stall is out of date after it. Its subscription may have another URL or another
worker by then, and a timeout or a closed connection may be our own doing.
"""

from math import inf
from time import monotonic

from django_webhooks.transport.outcome import Outcome, Reason

# In seconds. A loop that runs takes its pulse at least this often.
PULSE = 0.5
STALL = 2.0

STALLED = Outcome(Reason.OUR_FAULT, detail="The worker stood still for seconds.")


class Stalls:
    def __init__(self) -> None:
        self._pulse_at = monotonic()
        self._last_ended_at = -inf

    def pulse(self) -> float:
        """Returns the time."""
        now = monotonic()
        if now - self._pulse_at > STALL:
            self._last_ended_at = now
        self._pulse_at = now
        return now

    def any_since(self, moment: float) -> bool:
        self.pulse()
        return self._last_ended_at > moment
