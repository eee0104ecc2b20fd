"""The event loop that makes every request, on one thread. No database here."""

from collections import Counter, OrderedDict, deque
from collections.abc import Mapping
from math import ceil
from threading import Event
from time import monotonic
from typing import Protocol

from django_webhooks.conf import conf
from django_webhooks.dispatch.clock import SharedClock
from django_webhooks.dispatch.job import UNBUILT, UNSENT, Job
from django_webhooks.transport import Outcome, Reason, Sender, Target

# Seconds. A job that waited longer may have lost its lease, its URL or its secret. A timeout
# that comes later than this means that the process was frozen.
STALE_AFTER = 2.0
FROZEN = Outcome(Reason.OUR_FAULT, detail="The worker stood still for seconds.")
# Seconds between new connections, for each one that went unanswered in the last `RAMP_MEMORY`.
RAMP_GAP = 0.00004
RAMP_MEMORY = 4.0
TICK = 0.005
# With this many requests under way, a job waits `PATIENCE` seconds for a connection that is open.
ENOUGH_REQUESTS = 32
PATIENCE = 0.05

# Jobs of one subscription, and whether its endpoint answered the last time.
Batch = tuple[list[Job], bool]


class Poster(Protocol):
    def post(
        self, target: Target, headers: Mapping[str, str], body: bytes, timeout: float
    ) -> Outcome: ...


class Sending:
    """Takes jobs from the dispatcher, and gives them back in `finished`."""

    def __init__(self) -> None:
        self.clock = SharedClock()
        self.finished: deque[Job] = deque()
        self.is_woken = False
        self._wanted, self._enough = 0, Event()
        # The subscriptions whose jobs wait, with no request on the network. They go first.
        self.unserved: OrderedDict[int, None] = OrderedDict()

    def submit(self, batches: list[Batch]) -> None:
        raise NotImplementedError

    def wait(self, count: int, seconds: float) -> None:
        """Until so many jobs have finished, the time is up, or `wake` is called."""
        self._wanted = count
        self._enough.clear()
        if len(self.finished) < count and not self.is_woken:
            self._enough.wait(seconds)

    def wake(self) -> None:
        self.is_woken = True
        self._enough.set()

    def _build(self, job: Job) -> tuple[Mapping[str, str], bytes] | None:
        now = monotonic()
        if now - job.read_at < STALE_AFTER:
            job.started_at = now + self.clock.offset
            try:
                return job.build()
            except Exception as error:
                job.outcome = UNBUILT
                job.blame_profile("could not build a request", error)
        self.finished.append(job)
        return None

    def _finish(self, job: Job, outcome: Outcome) -> None:
        job.duration = max(monotonic() + self.clock.offset - job.started_at, 0)
        if outcome.reason is not Reason.OK:
            if outcome.reason is Reason.TIMEOUT and job.duration > job.plan.timeout + STALE_AFTER:
                outcome = FROZEN
            job.judge(outcome)
        job.outcome = outcome
        self.finished.append(job)


class OneAtATime(Sending):
    """Posts in the dispatcher's own thread, in order: for tests and `webhooks listen`."""

    def __init__(self, client: Poster) -> None:
        super().__init__()
        self._client = client

    def submit(self, batches: list[Batch]) -> None:
        for job in [job for jobs, _ in batches for job in jobs]:
            if request := self._build(job):
                self._finish(job, self._client.post(job.plan.target, *request, job.plan.timeout))


class EventLoop(Sending):
    """Starts a job when an answer frees a connection, and opens new ones only gradually.

    A TLS handshake costs as much as twenty requests. Hundreds at once would delay every
    endpoint, and a receiver that answers at once needs only a few connections.
    """

    def __init__(self) -> None:
        super().__init__()
        self.turns = self._grown_in = 0
        self._sender: Sender[Job] = Sender(
            allowed_networks=conf.allowed_networks,
            ca_bundle=conf.ca_bundle,
            proxy=conf.proxy,
            user_agent=conf.user_agent,
        )
        self._submitted: deque[Batch] = deque()
        # By subscription, in the order of their next turn.
        self._waiting: dict[int, deque[Job]] = {}
        self._active: Counter[int] = Counter()
        # The recent requests that may have cost a handshake for nothing, and when they did.
        self._unanswered: dict[Job, float] = {}
        self._starting: list[Job] = []
        self._ramp_at = 0.0
        self._closed = False

    def submit(self, batches: list[Batch]) -> None:
        self._submitted.extend(batches)
        self._sender.wake()

    def close(self) -> None:
        """From any thread. Requests still on the network are dropped."""
        self._closed = True
        self._sender.wake()

    def run(self) -> None:
        try:
            while not self._closed:
                self.turns += 1
                if self._submitted:
                    self._start_all()  # Or the connections that these will use would count as idle.
                    self._accept()
                self._ramp_up()
                self._start_all()
                if len(self.finished) >= self._wanted and not self._enough.is_set():
                    self._enough.set()
                for job, outcome in self._sender.wait(TICK if self._waiting else 1):
                    self._finish(job, outcome)
                    self._follow(job)
        finally:
            self._sender.close()

    def _accept(self) -> None:
        """Each subscription gets one request, and then they share the idle connections."""
        accepted = [self._submitted.popleft() for _ in range(len(self._submitted))]
        spare: dict[object, int] = {}
        sharers, may_open = Counter[object](), ENOUGH_REQUESTS
        for jobs, answers in accepted:
            id_, target = jobs[0].delivery.subscription_id, jobs[0].plan.target
            self._waiting.setdefault(id_, deque()).extend(jobs)
            if spare.setdefault(target.origin, self._sender.pool.idle(target)):
                spare[target.origin] -= self._start(id_, 1)
            else:  # A few of those that answer need not wait for the ramp.
                may_open -= self._start(id_, answers and may_open > 0 and id_ not in self._active)
            sharers[target.origin] += 1
        for jobs, answers in accepted:
            id_, origin = jobs[0].delivery.subscription_id, jobs[0].plan.target.origin
            spare[origin] -= self._start(id_, ceil(spare[origin] / sharers[origin]))
            sharers[origin] -= 1
            if answers and id_ in self.unserved:
                self.unserved.move_to_end(id_, last=False)

    def _follow(self, ended: Job) -> None:
        id_ = ended.delivery.subscription_id
        self._active[id_] -= 1
        if not self._active[id_]:
            del self._active[id_]
        self._unanswered.pop(ended, None)
        if ended.outcome.reason is Reason.TIMEOUT:
            self._unanswered[ended] = monotonic()
        # While others take up the ramp, one quick endpoint a turn gets connections without it.
        grows = 0
        if self.unserved and ended.duration < PATIENCE * 2 and self._grown_in < self.turns:
            grows, self._grown_in = 2, self.turns
        self._start(id_, 1 + grows if ended.outcome.status else ended.outcome is UNSENT)

    def _ramp_up(self) -> None:
        """Gives the waiting subscriptions one more request each, in turn."""
        unanswered, now = self._unanswered, monotonic()
        while unanswered and unanswered[job := next(iter(unanswered))] < now - RAMP_MEMORY:
            del unanswered[job]
        self._ramp_at = max(self._ramp_at, now - TICK)
        while self._waiting and self._ramp_at <= now:
            id_ = next(iter(self.unserved or self._waiting))
            job = self._waiting[id_][0]
            is_busy = self._sender.in_flight + len(self._starting) >= ENOUGH_REQUESTS
            if is_busy and not self.unserved and job.read_at > now - PATIENCE:
                return
            unanswered[job] = now
            self._ramp_at += min(len(unanswered) * RAMP_GAP, TICK * 2)
            self._start(id_, 1)

    def _start(self, subscription_id: int, count: int) -> int:
        if not (waiting := self._waiting.pop(subscription_id, None)):
            return 0
        count = min(count, len(waiting))
        for _ in range(count):
            self._starting.append(waiting.popleft())
            self._active[subscription_id] += 1
        if waiting:
            self._waiting[subscription_id] = waiting
        if waiting and subscription_id not in self._active:
            self.unserved[subscription_id] = None
        elif self.unserved:
            self.unserved.pop(subscription_id, None)
        return count

    def _start_all(self) -> None:
        # One stage at a time for all of them, which keeps its code in the processor's cache.
        while jobs := self._starting:
            self._starting = []
            for job, request in zip(jobs, list(map(self._build, jobs)), strict=True):
                if request:
                    self._sender.start(job.plan.target, *request, job.plan.timeout, job)
                else:
                    self._follow(job)
