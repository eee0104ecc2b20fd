"""A worker among the others: its heartbeat, the time that they agree on, and its share."""

import logging
import os
import socket
from collections import deque
from datetime import UTC, datetime
from time import monotonic
from typing import NamedTuple
from uuid import uuid4

from django_webhooks.encryption import key_ids
from django_webhooks.models import Worker, clock
from django_webhooks.models.worker import HEARTBEAT, LEASE
from django_webhooks.queue import leases, notify

logger = logging.getLogger("django_webhooks")

MAX_TROUBLES = 20
TROUBLE_SECONDS = 30
WATCHED_BEATS = 3


class Share(NamedTuple):
    number: int
    workers: int


class Heartbeat:
    """Shares only spread the load. It is the lease that makes sending safe.

    One that takes no share delivers in the foreground, to whatever is not leased.
    """

    def __init__(self, *, takes_share: bool) -> None:
        self.worker = uuid4().hex
        self.due_at = 0.0
        # Added to `monotonic()`, it gives the database's Unix time.
        self.clock_offset = 0.0
        self._takes_share = takes_share
        # The ids of the workers that take a share.
        self.sharers: list[str] = []
        self.share: Share | None = Share(number=0, workers=1)
        # The last few, a second or more apart.
        self._beats: deque[datetime] = deque(maxlen=WATCHED_BEATS)
        self._troubles: dict[str, float] = {}

    def now(self) -> datetime:
        return datetime.fromtimestamp(monotonic() + self.clock_offset, UTC)

    def is_mine(self, subscription_id: int) -> bool:
        if not self.share:
            return False
        # Scrambled, because ids may all be odd, or busy at a regular stride.
        scrambled = subscription_id * 2654435761 >> 16
        return scrambled % self.share.workers == self.share.number

    def beat_when_due(self) -> None:
        if monotonic() >= self.due_at:
            self.beat()

    def beat(self) -> None:
        """Renews this worker's leases, and ends those of the dead."""
        horizon = monotonic() - TROUBLE_SECONDS
        self._troubles = {text: at for text, at in self._troubles.items() if at > horizon}
        if not leases.beat(self.worker, "\n".join(self._troubles)):
            self._join()
        asked_at = monotonic()
        roll = leases.roll()
        # Measured from before the question, a retry is late rather than early.
        self.clock_offset = roll.now.timestamp() - max(asked_at, monotonic() - 0.1)
        if not self._beats or roll.now >= self._beats[-1] + HEARTBEAT:
            self._beats.append(roll.now)
        living = []
        for peer in roll.peers:
            is_evicted = self._is_dead(peer, roll.now) and leases.evict(peer)
            if not is_evicted:
                living.append(peer)
        if self._takes_share:
            self.sharers = sorted({self.worker, *(each.id for each in living if each.takes_share)})
            self.share = Share(self.sharers.index(self.worker), len(self.sharers))
        # It beats early if a lease ends before then, so as to take over on time.
        ends = [peer.seen_at + LEASE - roll.now for peer in living]
        wait = min([HEARTBEAT, *(end for end in ends if end.total_seconds() > 0)])
        self.due_at = monotonic() + wait.total_seconds()

    def give_up_share(self) -> None:
        """For a worker that is stopping. It keeps its leases, and goes on beating."""
        self._takes_share = False
        self.share = None
        Worker.objects.filter(pk=self.worker).update(takes_share=False)
        notify.workers_changed()

    def leave(self) -> None:
        Worker.objects.filter(pk=self.worker).delete()

    def report(self, trouble: str) -> None:
        """Tells the operator of a fault on our side, without flooding the log."""
        summary = trouble.partition("\n")[0]
        if summary not in self._troubles and len(self._troubles) < MAX_TROUBLES:
            self._troubles[summary] = monotonic()
            logger.error("Deliveries are waiting. %s", trouble)

    def _join(self) -> None:
        """Always under a new id: if it was taken for dead, its old leases must stay ended."""
        self.worker = uuid4().hex
        now = clock.database_now()
        Worker.objects.create(
            pk=self.worker,
            host=socket.gethostname(),
            pid=os.getpid(),
            key_id=key_ids()[0],
            takes_share=self._takes_share,
            started_at=now,
            seen_at=now,
        )
        if self._takes_share:
            notify.workers_changed()

    def _is_dead(self, peer: leases.Peer, now: datetime) -> bool:
        # A database that held this worker up held the others up too. So a peer is dead only if it
        # was also silent while this one beat.
        # One that has just started has yet to see that, but in the foreground it cannot wait.
        if self._takes_share and len(self._beats) < WATCHED_BEATS:
            return False
        was_silent = peer.seen_at < self._beats[0] - HEARTBEAT * 2
        return was_silent and peer.seen_at + LEASE <= now
