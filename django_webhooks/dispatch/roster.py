"""A worker among its peers: its heartbeat, and which subscriptions fall to it."""

import logging
import os
import socket
from datetime import timedelta
from time import monotonic
from uuid import uuid4

from django_webhooks.dispatch.clock import SharedClock
from django_webhooks.encryption import key_ids
from django_webhooks.models import Worker
from django_webhooks.models.sql import leases
from django_webhooks.models.worker import HEARTBEAT

logger = logging.getLogger("django_webhooks")

MISSING_AFTER = HEARTBEAT * 4
FORGOTTEN_AFTER = timedelta(hours=1)
TROUBLE_SECONDS = 30


class Roster:
    """Shares are a courtesy that spreads the load. Only the lease makes sending safe."""

    def __init__(self, clock: SharedClock) -> None:
        self.worker = uuid4().hex
        self._clock = clock
        self._rank, self._size = 0, 1
        self._troubles: dict[str, float] = {}

    def is_mine(self, subscription_id: int) -> bool:
        # Scrambled, because ids may all be odd, or busy at a regular stride.
        return (subscription_id * 2654435761 >> 16) % self._size == self._rank

    def beat(self) -> None:
        now, horizon = self._clock.now(), monotonic() - TROUBLE_SECONDS
        self._troubles = {text: at for text, at in self._troubles.items() if at > horizon}
        state = {"seen_at": now, "trouble": "\n".join(self._troubles)}
        if not Worker.objects.filter(pk=self.worker).update(**state):
            Worker.objects.filter(seen_at__lt=now - FORGOTTEN_AFTER).delete()
            Worker.objects.create(
                pk=self.worker,
                host=socket.gethostname(),
                pid=os.getpid(),
                started_at=now,
                key_id=key_ids()[0],
                **state,
            )

    def count_peers(self) -> None:
        peers = sorted({self.worker, *leases.workers_seen_since(self._clock.now() - MISSING_AFTER)})
        self._rank, self._size = peers.index(self.worker), len(peers)

    def leave(self) -> None:
        Worker.objects.filter(pk=self.worker).delete()

    def report(self, trouble: str) -> None:
        """Tells the operator of a fault on our side, without flooding the log."""
        if trouble not in self._troubles:
            self._troubles[trouble] = monotonic()
            logger.error("Deliveries are waiting. %s", trouble)
