"""The database's time, without asking the database each time."""

from datetime import UTC, datetime
from time import monotonic

from django_webhooks.models import clock


class SharedClock:
    """A worker whose own clock is off still retries on time and signs with the right timestamp."""

    def __init__(self) -> None:
        self._offset = 0.0

    def sync(self) -> None:
        # Read first, so that a slow answer makes a retry late rather than early.
        asked = monotonic()
        self._offset = clock.database_now().timestamp() - asked

    def now(self) -> datetime:
        return datetime.fromtimestamp(monotonic() + self._offset, UTC)
