"""The heart of delivery: record what came back, then start what is due.

One thread calls these methods and owns the database connection. Sender threads only run jobs.
"""

import logging
from collections import deque
from collections.abc import Callable, Iterable
from threading import Event
from time import monotonic, sleep

from django_webhooks.dispatch import announcing, recording
from django_webhooks.dispatch.clock import SharedClock
from django_webhooks.dispatch.job import Job, Plan, Poster, Result
from django_webhooks.dispatch.lanes import Lanes
from django_webhooks.dispatch.roster import Roster
from django_webhooks.dispatch.senders import Senders
from django_webhooks.models.sql import queue
from django_webhooks.models.sql.queue import Due
from django_webhooks.transport import Outcome, Reason

logger = logging.getLogger("django_webhooks")

# Jobs that may wait for a sender: enough to batch well, and too few to delay anyone by much.
BATCH = 480
# In seconds.
RECHECK = 0.05
GATHER_PER_REQUEST = 0.00002
GATHER_PER_WAITING_JOB = 0.00012
LONGEST_GATHER = 0.05
UNBUILDABLE = Outcome(Reason.OUR_FAULT, detail="A request could not be built: see the log.")


class Dispatcher:
    def __init__(self, client: Poster, announce: Callable[[recording.Recorded], None]) -> None:
        self.clock = SharedClock()
        self.roster = Roster(self.clock)
        self.lanes = Lanes(self.roster, self.clock)
        self.senders: Senders[Job] = Senders(self._send)
        self.stirred = Event()
        # The subscriptions that may have something due, in the order of their next turn.
        self.line: dict[int, None] = {}
        self.attempts = 0
        self._client = client
        self._announce = announce
        self._finished: deque[Result] = deque()
        self._unrecorded: list[Result] = []
        self._may_be_written = False

    @property
    def in_flight(self) -> int:
        return len(self.lanes.capacity)

    def look(self) -> None:
        self.line_up(queue.due_subscriptions(self.roster.worker))

    def line_up(self, subscription_ids: Iterable[int]) -> None:
        self.line.update(dict.fromkeys(filter(self.lanes.serves, subscription_ids)))

    def record(self) -> None:
        while self._finished:
            result = self._finished.popleft()
            if not result.succeeded and result.outcome.reason is Reason.OUR_FAULT:
                self._give_up(result)
            else:
                self._unrecorded.append(result)
        if not self._unrecorded:
            return
        batch, again = self._unrecorded, self._may_be_written
        # A commit can succeed and its answer be lost.
        self._may_be_written = True
        recorded = recording.record(batch, self.roster.worker, self.clock.now(), again=again)
        self._unrecorded = []
        for result in batch:
            if result.delivery.subscription_id in recorded.postponed:
                self._unrecorded.append(result)
            else:
                self._finish(result.delivery)
        self._may_be_written = again and bool(self._unrecorded)
        self.attempts += len(recorded.attempts)
        announcing.log_failures(recorded)
        self._announce(recorded)

    def feed(self) -> None:
        """Gives each subscription in line a turn."""
        budget = BATCH - self.senders.waiting
        turns = self.lanes.claim(self._next_in_line(budget))
        share = -(-budget // max(len(turns), 1))
        limits = {id_: min(self.lanes[id_].room(unknown=share), share) for id_ in turns}
        # Taken before the lease is checked, so that a freeze at any later point is noticed.
        read_at = monotonic()
        self._submit(self._start(limits) if limits else [], read_at)

    def rest(self, longest: float) -> None:
        """Returns when another turn is worth its cost."""
        if any(map(self._has_room, self.line)):
            least = 0.001
        else:
            least = 0
            self.stirred.wait(min(longest, RECHECK) if self.line else longest)
        # A turn costs much the same for one result as for hundreds, so let more come in.
        gather = self.lanes.capacity.quick_requests * GATHER_PER_REQUEST
        gather += self.senders.waiting * GATHER_PER_WAITING_JOB
        if gather or least:
            sleep(min(max(gather, least), LONGEST_GATHER))

    def _has_room(self, subscription_id: int) -> bool:
        lane = self.lanes.get(subscription_id)
        return lane is None or lane.room(unknown=1) > 0

    def _next_in_line(self, budget: int) -> list[int]:
        chosen: list[int] = []
        for id_ in self.line:
            if len(chosen) >= budget:
                break
            if self._has_room(id_):
                chosen.append(id_)
        for id_ in chosen:
            del self.line[id_]
        return [id_ for id_ in chosen if self.lanes.serves(id_)]

    def _start(self, limits: dict[int, int]) -> list[tuple[Plan, Due]]:
        # One more than will fit shows whether a subscription needs another turn.
        fronts = queue.due_deliveries(
            {id_: limit + 1 for id_, limit in limits.items()},
            {id_: self.lanes[id_].in_flight for id_ in limits},
        )
        started = []
        # Read after the deliveries: no event is sent under settings that are older than it.
        for id_, plan in self.lanes.refresh(fronts).items() if fronts else ():
            lane = self.lanes[id_]
            due = [delivery for delivery in fronts[id_] if lane.is_open or delivery.at_once]
            taken = lane.start(due[: limits[id_]])
            started += [(plan, delivery) for delivery in taken]
            if len(taken) < len(due):
                self.line[id_] = None
        return started

    def _submit(self, started: list[tuple[Plan, Due]], read_at: float) -> None:
        try:
            events = queue.payloads({delivery.event_id for _, delivery in started})
        except Exception:
            for _, delivery in started:
                self._finish(delivery)
            raise
        self.senders.submit(
            [Job(plan, due, events.get(due.event_id), read_at) for plan, due in started]
        )

    def _send(self, job: Job) -> None:
        now = self.clock.now()
        try:
            result = job.run(self._client, now)
        except Exception:
            logger.exception("Could not build the request of delivery %s.", job.delivery.uuid)
            result = Result(job.plan, job.delivery, now, 0, UNBUILDABLE)
        self._finished.append(result)
        if not self.stirred.is_set():
            self.stirred.set()

    def _give_up(self, result: Result) -> None:
        """A fault of ours uses up no attempt: the delivery stays queued."""
        delivery = result.delivery
        self._finish(delivery)
        self.roster.report(result.outcome.detail)
        # If the fault is this one delivery's, those behind it should not wait.
        if result.outcome is not UNBUILDABLE or not recording.put_off(delivery, self.clock.now()):
            self.lanes[delivery.subscription_id].hold()

    def _finish(self, delivery: Due) -> None:
        self.lanes[delivery.subscription_id].finish(delivery.id)
