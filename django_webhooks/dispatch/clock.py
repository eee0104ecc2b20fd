"""The database's time, without asking the database each time."""

from datetime import UTC, datetime
from time import monotonic

from django_webhooks.models import clock


class SharedClock:
    """A worker whose own clock is off still retries on time and signs with the right timestamp."""

    def __init__(self) -> None:
        self.offset = 0.0  # Added to `monotonic()`, it gives Unix time.

    def sync(self) -> None:
        asked = monotonic()
        seconds = clock.database_now().timestamp()
        # Measured from before the question, a retry is late rather than early.
        self.offset = seconds - max(asked, monotonic() - 0.1)

    def now(self) -> datetime:
        return datetime.fromtimestamp(monotonic() + self.offset, UTC)
