"""The heart of delivery: record what came back, then read what is due and hand it over.

One thread calls these methods and owns the database connection. Requests go on meanwhile.
"""

from collections import defaultdict
from collections.abc import Callable
from math import exp
from time import monotonic

from django_webhooks.queue import queue
from django_webhooks.transport import Reason
from django_webhooks.worker import recording
from django_webhooks.worker.capacity import SLOT_BYTES
from django_webhooks.worker.job import Job, Plan
from django_webhooks.worker.peers import Peers
from django_webhooks.worker.queues import LINGER, Queue
from django_webhooks.worker.scheduler import RECHECK, Scheduler
from django_webhooks.worker.sending import EventLoop

# Seconds that a turn waits for more results, for each one that came in the last second.
GATHER = 0.000005
TIMEOUTS_A_TURN = 32


class Dispatcher:
    def __init__(self, sending: EventLoop, announce: Callable[[recording.Recorded], None]) -> None:
        self.sending, self._announce, self.peers = sending, announce, Peers()
        self.scheduler, self.in_flight = Scheduler(self.peers), 0
        self._unrecorded: dict[int, list[Job]] = defaultdict(list)
        self._timed_out, self._last_fed = list[Job](), list[Job]()
        # About how many results came in the last second, and when that was last brought up to date.
        self._recent = self._recent_at = 0.0

    def record(self, most_timeouts: int | None = TIMEOUTS_A_TURN) -> int:
        """Returns the number of attempts."""
        finished, batch, timeout = self.sending.finished, self._unrecorded, Reason.TIMEOUT
        left_over = set(batch)  # A commit can succeed and its answer be lost.
        for job in [finished.popleft() for _ in range(len(finished))]:
            if job.trouble:
                self.peers.report(job.trouble)
            is_timeout = job.outcome.reason is timeout
            (self._timed_out if is_timeout else batch[job.delivery.subscription_id]).append(job)
        # Thousands can time out together. A few each turn keep the turns short for the others.
        for job in self._timed_out[:most_timeouts]:
            batch[job.delivery.subscription_id].append(job)
        del self._timed_out[:most_timeouts]
        if not batch:
            return 0
        recorded = recording.record(batch, self.peers.worker, self.peers.now(), again=left_over)
        self._recent *= exp(self._recent_at - (now := monotonic()))
        self._recent_at = now
        for id_ in [id_ for id_ in batch if id_ not in recorded.postponed]:
            (owner := self.scheduler.queues[id_]).finish(jobs := batch.pop(id_))
            self.scheduler.set_due(owner, owner.is_due)
            self.in_flight -= len(jobs)
            self._recent += len(jobs) + 10  # Its endpoint's row costs as much as ten results.
        self._announce(recorded)
        return len(recorded.attempts)

    def feed(self) -> None:
        """Gives a turn to the subscriptions that wait for one."""
        self._last_fed, batches = [], []
        if not (chosen := self.scheduler.choose(len(self.sending.ramp.unserved))):
            return
        self.sending.offset = self.peers.offset
        # Taken before the lease is checked, so that a freeze at any later point is noticed.
        read_at, now = monotonic(), self.peers.now()
        # One more than will fit shows whether a subscription needs another turn.
        reads = [(q.id, q.cursor, count + 1, q.in_flight) for q, count in chosen.items()]
        fronts = queue.due_deliveries(reads, SLOT_BYTES)
        # Read after the deliveries: no event is sent under settings that are older than it.
        ready = self._refresh([each for each in chosen if each.id in fronts])
        for each, count in chosen.items():
            front, pace = fronts.get(each.id, []), each.pace
            due = front if each.state.is_open else [one for one in front if one.at_once]
            pool = self.scheduler.pools[pace]
            jobs = each.start(due[:count], pool, read_at, now) if each in ready else []
            if jobs:
                batches.append((jobs, pace.answers))
                self._last_fed += jobs
            self.scheduler.set_due(each, len(jobs) < len(due) and each.renew_at > 0)
        self.in_flight += len(self._last_fed)
        try:
            queue.read_payloads([j.delivery for j in self._last_fed if j.delivery.payload is None])
        except Exception:
            self.sending.finished.extend(self._last_fed)
            raise
        self.sending.submit(batches)

    def rest(self, longest: float) -> None:
        """Returns when another turn is worth its cost."""
        finished, fed = self.sending.finished, self._last_fed
        if self._unrecorded or self._timed_out:
            longest = min(longest, RECHECK)
        looks = [p.look_at - monotonic() for p in self.scheduler.pools.values() if p.is_wanted]
        self.sending.wait(min([longest, *looks]), lambda: finished)
        # A turn costs much the same for one result as for hundreds, so let more come in. Once the
        # last turn's are back, the rest are slow, and would hold those endpoints up.
        if finished:
            most = self.in_flight - self.in_flight // 16
            self.sending.wait(
                min(self._recent * GATHER, RECHECK),
                lambda: len(finished) >= most or (fed and all(j.duration for j in reversed(fed))),
            )
        self.sending.is_woken = False

    def _refresh(self, queues: list[Queue]) -> set[Queue]:
        """Reads what changed. Returns those that may be sent to."""
        states = queue.leased_states([each.id for each in queues], self.peers.worker)
        ready, outdated, now = set(), {}, self.peers.now().timestamp()
        for each in queues:
            if each.id not in states:  # It was deleted, or another worker has it.
                self.scheduler.lose(each)
                continue
            each.state = states[each.id]
            if each.plan and each.plan.revision == each.state.revision and each.plan.expires > now:
                ready.add(each)
            else:
                outdated[each.id] = each
        for settings in queue.settings(outdated, now):
            each = outdated[settings.id]
            if settings.revision != each.state.revision:
                continue  # It was changed or deleted just now. Its next turn finds out which.
            if isinstance(plan := Plan.open(settings), str):
                self.peers.report(plan)
                each.held_until = monotonic() + LINGER
                continue
            # A change may have moved deliveries to before the cursor: read them again.
            if each.cursor == queue.START:
                ready.add(each)
            each.plan, each.cursor = plan, queue.START
        return ready
