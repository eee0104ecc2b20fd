"""A worker among the others: the time that they agree on, its heartbeat, and its share."""

import logging
import os
import socket
from collections import deque
from datetime import UTC, datetime, timedelta
from time import monotonic
from uuid import uuid4

from django_webhooks.encryption import key_ids
from django_webhooks.models import Worker, clock
from django_webhooks.models.worker import HEARTBEAT
from django_webhooks.queue import leases, notify

logger = logging.getLogger("django_webhooks")

MAX_TROUBLES = 20
TROUBLE_SECONDS = 30


class Peers:
    """Shares only spread the load. It is the lease that makes sending safe."""

    def __init__(self) -> None:
        self.worker, self._share = uuid4().hex, (0, 1)
        self.offset = 0.0  # Added to `monotonic()`, it gives the database's Unix time.
        self._beats: deque[datetime] = deque(maxlen=2)
        self._troubles: dict[str, float] = {}

    def sync(self) -> None:
        # Measured from before the question, a retry is late rather than early.
        asked, seconds = monotonic(), clock.database_now().timestamp()
        self.offset = seconds - max(asked, monotonic() - 0.1)

    def now(self) -> datetime:
        return datetime.fromtimestamp(monotonic() + self.offset, UTC)

    def is_mine(self, subscription_id: int) -> bool:
        # Scrambled, because ids may all be odd, or busy at a regular stride.
        return (subscription_id * 2654435761 >> 16) % self._share[1] == self._share[0]

    def beat(self) -> None:
        self.sync()
        now, horizon = self.now(), monotonic() - TROUBLE_SECONDS
        self._troubles = {text: at for text, at in self._troubles.items() if at > horizon}
        if not leases.beat(self.worker, now, "\n".join(self._troubles)):
            Worker.objects.filter(seen_at__lt=now - timedelta(hours=1)).delete()
            process = {"host": socket.gethostname(), "pid": os.getpid(), "key_id": key_ids()[0]}
            Worker.objects.create(pk=self.worker, started_at=now, seen_at=now, **process)
            notify.workers_changed()
        self._beats.append(now)

    def count(self) -> bool:
        """Says whether this worker's share has changed."""
        # From the beat before last: a database that held this worker up held the others up too.
        workers = sorted({self.worker, *leases.workers_seen_since(self._beats[0] - HEARTBEAT * 2)})
        before, self._share = self._share, (workers.index(self.worker), len(workers))
        return before != self._share

    def report(self, trouble: str) -> None:
        """Tells the operator of a fault on our side, without flooding the log."""
        summary = trouble.partition("\n")[0]
        if summary not in self._troubles and len(self._troubles) < MAX_TROUBLES:
            self._troubles[summary] = monotonic()
            logger.error("Deliveries are waiting. %s", trouble)
