"""The heart of delivery: record what came back, then read what is due and hand it over.

One thread calls these methods and owns the database connection. Requests go on meanwhile.

Nothing is written about a delivery until its result is recorded. So if the worker dies, all that it
had in flight is still due, and the next holder of the lease sends it again.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime
from math import inf
from time import monotonic

from django_webhooks.queue import reading
from django_webhooks.worker import results
from django_webhooks.worker.alarm import Alarm
from django_webhooks.worker.heartbeat import Heartbeat
from django_webhooks.worker.job import Job, Recipient, Unusable
from django_webhooks.worker.lane import Lane
from django_webhooks.worker.scheduler import Scheduler
from django_webhooks.worker.sending import EventLoop

# A transaction costs much the same for one result as for hundreds, so results gather for this many
# seconds. If something waits for the room that they take up, they gather only for about the time
# that it takes to send the other requests in flight.
GATHER = 0.25
GATHER_IN_A_HURRY = 0.06
SECONDS_A_REQUEST = 0.0002
# The ramp gives so many their connections in well under the time in which a job goes stale.
MOST_SILENT_WAITING = 256


class Dispatcher:
    def __init__(
        self,
        sending: EventLoop,
        heartbeat: Heartbeat,
        announce: Callable[[results.Recorded], None],
    ) -> None:
        self.sending = sending
        self.heartbeat = heartbeat
        self.scheduler = Scheduler(heartbeat)
        self.alarm = Alarm()
        # Jobs that were read and are not yet recorded.
        self.in_flight = 0
        # Set by a caller that waits for every result.
        self.is_impatient = False
        self._announce = announce
        # By subscription: results that could not be recorded at the last try.
        self._left_over: dict[int, list[Job]] = defaultdict(list)
        self._last_batch: list[Job] = []
        self._gathering_since = 0.0
        self._asleep_until = 0.0
        sending.on_ended = self._wake_for_results

    # Recording

    def record_when_due(self) -> results.Recorded | None:
        """Call it before `feed`: a failure may forbid the next request, so it does not wait."""
        has_failure = not all(job.succeeded for job in self.sending.ended.copy())
        if has_failure or self._record_at() <= monotonic():
            return self.record()
        return None

    def record(self) -> results.Recorded | None:
        """If it raises, the results are kept for the next try."""
        batch = self._left_over
        tried_before = set(batch)
        while self.sending.ended:
            job = self.sending.ended.popleft()
            batch[job.subscription_id].append(job)
            if job.trouble:
                self.heartbeat.report(job.trouble)
        self._gathering_since = monotonic()
        if not batch:
            return None
        recorded = results.record(batch, self.heartbeat.worker, self.heartbeat.now(), tried_before)
        for id_ in [id_ for id_ in batch if id_ not in recorded.postponed]:
            jobs = batch.pop(id_)
            lane = self.scheduler.lanes[id_]
            lane.finish(jobs, recorded.healths.get(id_))
            self.scheduler.line_up(lane)
            self.in_flight -= len(jobs)
        self._announce(recorded)
        return recorded

    def _record_at(self) -> float:
        """When the results so far are worth a transaction. Both threads call it."""
        ended = self.sending.ended.copy()  # The event loop adds to it.
        if self._left_over:
            return self._gathering_since + GATHER_IN_A_HURRY
        if not ended:
            return inf
        if not (self.is_impatient or any(map(self._holds_others_up, ended))):
            return self._gathering_since + GATHER
        # Once the last batch is back, the other requests are slow ones, and not worth waiting for.
        if all(job.ended_at for job in reversed(self._last_batch)):
            return 0.0
        return ended[0].ended_at + min(self.in_flight * SECONDS_A_REQUEST, GATHER_IN_A_HURRY)

    def _holds_others_up(self, job: Job) -> bool:
        lane = self.scheduler.lanes.get(job.subscription_id)
        return job.pool.is_short or bool(lane and lane.is_blocked)

    # Feeding

    def feed(self) -> None:
        """Gives a turn to the subscriptions that wait for one."""
        chosen = self.scheduler.choose(only_answering=self._is_ramp_full())
        if not chosen:
            return
        # Taken before the lease is checked, so that a freeze at any later point is noticed.
        read_at = monotonic()
        now = self.heartbeat.now()
        # One more than will fit shows whether a subscription needs another turn.
        wanted = [
            reading.Wanted(lane.id, lane.cursor, count + 1, lane.in_flight)
            for lane, count in chosen.items()
        ]
        fronts = reading.read_fronts(wanted, self.heartbeat.worker)
        batches = []
        for lane, due in self._refresh(chosen, fronts, now).items():
            pool = self.scheduler.pools[lane.pace]
            jobs = lane.start(due[: chosen[lane]], pool, read_at, now)
            lane.is_due = len(jobs) < len(due)
            if jobs:
                batches.append(jobs)
        for lane in chosen:
            self.scheduler.line_up(lane)
        if batches:
            self._submit(batches)

    def _refresh(
        self, lanes: Iterable[Lane], fronts: dict[int, reading.Front], now: datetime
    ) -> dict[Lane, list[reading.Due]]:
        """Brings each lane up to date with its front. Returns the deliveries that may be sent."""
        sendable = {}
        outdated = {}
        for lane in lanes:
            front = fronts.get(lane.id)
            if not front:  # It was deleted, or another worker has it.
                self.scheduler.refuse(lane)
            elif front.deliveries and lane.is_current(front.revision, now):
                sendable[lane] = front.deliveries
            elif lane.cursor != reading.START:
                # A change, a resend or a late commit may have put deliveries before the cursor.
                lane.cursor = reading.START
            elif front.deliveries:
                outdated[lane.id] = lane
            else:
                lane.is_due = False
        for settings in reading.read_settings(outdated, now.timestamp()):
            lane = outdated[settings.id]
            front = fronts[lane.id]
            if settings.revision != front.revision:
                continue  # It was changed or deleted just now. Its next turn finds out which.
            try:
                lane.adopt(Recipient.open(settings))
            except Unusable as error:
                self.heartbeat.report(str(error))
                lane.rest()
            else:
                sendable[lane] = front.deliveries
        return sendable

    def _submit(self, batches: list[list[Job]]) -> None:
        jobs = [job for batch in batches for job in batch]
        if not self.sending.ended:
            self._gathering_since = monotonic()
        self._last_batch = jobs
        self.in_flight += len(jobs)
        try:
            reading.read_payloads([job.delivery for job in jobs if job.delivery.payload is None])
        except Exception:
            self.sending.ended.extend(jobs)  # As unsent, so they are read again.
            raise
        if jobs[0].is_stale(monotonic()):
            self.heartbeat.report("Reading the queue took too long, so it is read again.")
        self.sending.clock_offset = self.heartbeat.clock_offset
        self.sending.submit(batches)

    def _is_ramp_full(self) -> bool:
        """While many silent endpoints wait for a connection, jobs for more would only go stale."""
        return self.sending.ramp.silent_waiting >= MOST_SILENT_WAITING

    # Sleeping

    def sleep(self, until: float, also_for: int | None = None) -> None:
        """Returns by then, or when there is work, or when the socket `also_for` can be read."""
        is_ramp_full = self._is_ramp_full()
        until = min(until, self.scheduler.next_turn_at(only_answering=is_ramp_full))
        if is_ramp_full:
            until = min(until, monotonic() + GATHER_IN_A_HURRY)
        # Most results come within the gathering time, and so need not ring the alarm.
        if self.in_flight and self._gathering_since + GATHER > monotonic():
            until = min(until, self._gathering_since + GATHER)
        # In this order, a result that comes meanwhile is either counted here or rings the alarm.
        self._asleep_until = until
        until = min(until, self._record_at())
        self._asleep_until = until
        self.alarm.sleep(until - monotonic(), also_for)
        self._asleep_until = 0.0

    def _wake_for_results(self) -> None:
        """On the event loop's thread: ends a sleep that would keep the results waiting too long."""
        if self._asleep_until and self._record_at() < self._asleep_until:
            self.alarm.ring()
