"""The heart of delivery: record what came back, then read what is due and hand it over.

One thread calls these methods and owns the database connection. Requests go on meanwhile.
"""

from collections import defaultdict
from collections.abc import Callable
from math import exp
from time import monotonic

from django_webhooks.dispatch import recording
from django_webhooks.dispatch.capacity import SLOT_BYTES
from django_webhooks.dispatch.job import UNBUILT, UNSENT, Job, Plan
from django_webhooks.dispatch.peers import Peers
from django_webhooks.dispatch.queues import Queue
from django_webhooks.dispatch.ramp import Batch
from django_webhooks.dispatch.scheduler import LINGER, RECHECK, Scheduler
from django_webhooks.dispatch.sending import Sending
from django_webhooks.models.sql import queue
from django_webhooks.models.sql.queue import START
from django_webhooks.transport import Reason

# Seconds that a turn waits for more results, for each one that came in the last second.
GATHER = 0.000005
TIMEOUTS_A_TURN = 32


class Dispatcher:
    def __init__(self, sending: Sending, announce: Callable[[recording.Recorded], None]) -> None:
        self.sending = sending
        self.clock = sending.clock
        self.peers = Peers(self.clock)
        self.scheduler = Scheduler(self.peers)
        self.attempts = self.in_flight = 0
        self._announce = announce
        self._unrecorded: dict[int, list[Job]] = defaultdict(list)
        self._timed_out: list[Job] = []
        self._last_fed: list[Job] = []
        self._may_be_written = False
        # About how many results came in the last second, and when that was last brought up to date.
        self._recent = self._recent_at = 0.0

    def record(self, most_timeouts: int | None = TIMEOUTS_A_TURN) -> None:
        finished, batch = self.sending.finished, self._unrecorded
        for _ in range(len(finished)):
            job = finished.popleft()
            if job.succeeded:
                batch[job.delivery.subscription_id].append(job)
            else:
                self._sort_failure(job)
        # Thousands can time out together. A few each turn keep the turns short for the others.
        for job in self._timed_out[:most_timeouts]:
            batch[job.delivery.subscription_id].append(job)
        del self._timed_out[:most_timeouts]
        if not batch:
            return
        # A commit can succeed and its answer be lost.
        again, self._may_be_written = self._may_be_written, True
        recorded = recording.record(batch, self.peers.worker, self.clock.now(), again=again)
        self._recent *= exp(self._recent_at - (now := monotonic()))
        self._recent_at = now
        for id_ in [id_ for id_ in batch if id_ not in recorded.postponed]:
            self._finish(batch.pop(id_))
        self._may_be_written = again and bool(batch)
        self.attempts += len(recorded.attempts)
        self._announce(recorded)

    def feed(self) -> None:
        """Gives a turn to the subscriptions that wait for one."""
        self._last_fed = []
        if not (chosen := self.scheduler.choose(len(self.sending.unserved))):
            return
        # Taken before the lease is checked, so that a freeze at any later point is noticed.
        read_at, now = monotonic(), self.clock.now()
        # One more than will fit shows whether a subscription needs another turn.
        reads = [(q.id, q.cursor, count + 1, q.in_flight) for q, count in chosen.items()]
        fronts = queue.due_deliveries(reads, SLOT_BYTES)
        # Read after the deliveries: no event is sent under settings that are older than it.
        ready = self._refresh([each for each in chosen if each.id in fronts])
        started = []
        for each, count in chosen.items():
            front = fronts.get(each.id, []) if each in ready else []
            due = front if each.state.is_open else [one for one in front if one.at_once]
            pace, jobs = each.pace, []
            if due:
                jobs = each.start(due[:count], self.scheduler.pools[pace], read_at, now)
            if len(jobs) < len(due) or (each.id in fronts and each not in ready and each.is_due):
                self.scheduler.add(each)
            else:
                each.is_due = False
            if jobs:
                self.in_flight += len(jobs)
                started.append((jobs, pace.answers))
        if started:
            self._submit(started)

    def rest(self, longest: float) -> None:
        """Returns when another turn is worth its cost."""
        sending, pools = self.sending, self.scheduler.pools
        if self._unrecorded or self._timed_out:
            longest = min(longest, RECHECK)
        for pool in pools.values():
            if pool.waiting and pool.free > 0:
                longest = min(longest, pool.look_at - monotonic())
        sending.wait(1, max(longest, 0))
        if sending.finished:
            # A turn costs much the same for one result as for hundreds, so let more come in.
            # Once the last turn's are back, the rest are slow, and would hold those endpoints up.
            seconds = min(self._recent * GATHER, RECHECK)
            sending.wait(self.in_flight - self.in_flight // 16, seconds, or_for=self._last_fed)
        sending.is_woken = False

    def _refresh(self, queues: list[Queue]) -> set[Queue]:
        """Reads what changed. Returns those that may be sent to."""
        states = queue.leased_states([each.id for each in queues], self.peers.worker)
        ready, outdated, now = set(), {}, self.clock.now().timestamp()
        for each in queues:
            if each.id not in states:  # It was deleted, or another worker has it.
                each.renew_at, each.is_due = 0, False
                self.scheduler.contested.add(each.id)
                continue
            each.state = states[each.id]
            if each.plan and each.plan.revision == each.state.revision and each.plan.expires > now:
                ready.add(each)
            else:
                outdated[each.id] = each
        for settings in queue.settings(outdated, now):
            each = outdated[settings.id]
            plan = Plan.open(each.state.revision, settings)
            if isinstance(plan, str):
                self.peers.report(plan)
                each.held_until = monotonic() + LINGER
                continue
            # A change may have moved deliveries to before the cursor: read them again.
            if each.cursor == START:
                ready.add(each)
            each.plan, each.cursor = plan, START
        return ready

    def _submit(self, started: list[Batch]) -> None:
        self._last_fed = every = [job for jobs, _ in started for job in jobs]
        try:
            queue.read_payloads([job.delivery for job in every if job.delivery.payload is None])
        except Exception:
            self.sending.finished.extend(every)
            raise
        self.sending.submit(started)

    def _sort_failure(self, failed: Job) -> None:
        if failed.trouble:
            self.peers.report(failed.trouble)
        if failed.outcome.reason is Reason.TIMEOUT:
            self._timed_out.append(failed)
        elif failed.outcome.reason is not Reason.OUR_FAULT or failed.outcome is UNBUILT:
            self._unrecorded[failed.delivery.subscription_id].append(failed)
        else:  # A fault of ours uses up no attempt: the delivery stays queued.
            owner = self.scheduler.queues[failed.delivery.subscription_id]
            owner.cursor, owner.is_due = START, True
            if failed.outcome is not UNSENT:
                self.peers.report(failed.outcome.detail)
                owner.held_until = monotonic() + LINGER
            self._finish([failed])

    def _finish(self, jobs: list[Job]) -> None:
        owner = self.scheduler.queues[jobs[0].delivery.subscription_id]
        owner.finish(jobs)
        self.in_flight -= len(jobs)
        self._recent += len(jobs) + 10  # Its endpoint's row costs as much as ten results.
        if owner.is_due:
            self.scheduler.add(owner)
