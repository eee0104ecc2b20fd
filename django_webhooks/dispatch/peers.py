"""A worker among the others: its heartbeat, and which subscriptions fall to it."""

import logging
import os
import socket
from collections import deque
from datetime import datetime, timedelta
from time import monotonic
from uuid import uuid4

from django_webhooks.dispatch.clock import SharedClock
from django_webhooks.encryption import key_ids
from django_webhooks.models import Worker
from django_webhooks.models.sql import leases, notify
from django_webhooks.models.worker import HEARTBEAT

logger = logging.getLogger("django_webhooks")

MAX_TROUBLES = 20
TROUBLE_SECONDS = 30


class Peers:
    """Shares only spread the load. It is the lease that makes sending safe."""

    def __init__(self, clock: SharedClock) -> None:
        self.worker = uuid4().hex
        self.clock = clock
        self._rank, self._size = 0, 1
        self._beats: deque[datetime] = deque(maxlen=2)
        self._troubles: dict[str, float] = {}

    def is_mine(self, subscription_id: int) -> bool:
        # Scrambled, because ids may all be odd, or busy at a regular stride.
        return (subscription_id * 2654435761 >> 16) % self._size == self._rank

    def beat(self) -> None:
        now, horizon = self.clock.now(), monotonic() - TROUBLE_SECONDS
        self._troubles = {text: at for text, at in self._troubles.items() if at > horizon}
        trouble = "\n".join(self._troubles)
        if not leases.beat(self.worker, now, trouble):
            Worker.objects.filter(seen_at__lt=now - timedelta(hours=1)).delete()
            Worker.objects.create(
                pk=self.worker,
                host=socket.gethostname(),
                pid=os.getpid(),
                started_at=now,
                seen_at=now,
                key_id=key_ids()[0],
                trouble=trouble,
            )
            notify.workers_changed()
        self._beats.append(now)

    def count(self) -> bool:
        """Says whether this worker's share has changed."""
        # From the beat before last: a database that held this worker up held the others up too.
        workers = sorted({self.worker, *leases.workers_seen_since(self._beats[0] - HEARTBEAT * 2)})
        before = self._rank, self._size
        self._rank, self._size = workers.index(self.worker), len(workers)
        return before != (self._rank, self._size)

    def leave(self) -> None:
        Worker.objects.filter(pk=self.worker).delete()

    def report(self, trouble: str) -> None:
        """Tells the operator of a fault on our side, without flooding the log."""
        summary = trouble.partition("\n")[0]
        if summary not in self._troubles and len(self._troubles) < MAX_TROUBLES:
            self._troubles[summary] = monotonic()
            logger.error("Deliveries are waiting. %s", trouble)
