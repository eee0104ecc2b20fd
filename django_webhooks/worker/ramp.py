"""Which waiting job starts next: on a connection that is open, or now and then on a new one.

A TLS handshake costs as much as twenty requests. Hundreds at once would delay every endpoint,
and a receiver that answers at once needs only a few connections.
"""

from collections import Counter, OrderedDict, defaultdict
from time import monotonic, thread_time

from django_webhooks.transport import Reason
from django_webhooks.transport.pool import Pool
from django_webhooks.worker.job import Job, Plan

# Seconds between new connections, for each one that went unanswered in the last `MEMORY`.
GAP = 0.00004
LONGEST_GAP = 0.01
MEMORY = 4.0
# While this many requests keep the loop busy, a job waits `PATIENCE` seconds for an open one.
ENOUGH_REQUESTS = 32
PATIENCE = 0.2

# Jobs of one subscription, and whether its endpoint answered the last time.
Batch = tuple[list[Job], bool]


class Ramp:
    def __init__(self, pool: Pool) -> None:
        self._pool, self._in_flight = pool, 0
        # Three lines for a new connection. A few endpoints that answer need not wait for the gap.
        self.exempt: dict[Plan, None] = {}
        # Next come those with no request under way, and last all that have a job waiting.
        self.unserved: OrderedDict[Plan, None] = OrderedDict()
        self.everyone: dict[Plan, None] = {}
        self._by_origin: dict[str, dict[Plan, None]] = defaultdict(dict)
        self._jobs: list[Job] = []
        # The recent requests that may have cost a handshake for nothing, and when they did.
        self._unanswered: dict[Job, float] = {}
        self._open_at = self._cpu = self._cpu_share = 0.0
        self._measured_at, self._opened = monotonic(), 0

    def take(self, ended: list[Job], batches: list[Batch]) -> list[Job]:
        """The jobs to start, now that some have ended and others have come."""
        self._jobs, now = [], monotonic()
        self._in_flight -= len(ended)
        if now > self._measured_at + PATIENCE:
            self._cpu_share = (thread_time() - self._cpu) / (now - self._measured_at)
            self._measured_at, self._cpu, self._opened = now, thread_time(), 0
        self._follow(ended, now)
        if batches:
            self._add(batches)
        self._open(now)
        return self._jobs

    def _is_busy(self) -> bool:
        """The number of requests alone would count those that hang, which cost no CPU."""
        if self._in_flight < ENOUGH_REQUESTS:
            return False
        return self._cpu_share > 0.2 or self._opened >= ENOUGH_REQUESTS

    def _follow(self, ended: list[Job], now: float) -> None:
        """Each answer makes room for a job of the same subscription, or else of the same origin."""
        timeout = Reason.TIMEOUT
        for job in ended:
            (plan := job.plan).active -= 1
            self._unanswered.pop(job, None)
            if job.outcome.reason is timeout:
                self._unanswered[job] = now
            elif not plan.waiting:
                self._share(plan.target.origin, 1)
            else:
                self._start(plan)
                # While others fill the gaps, each answer earns one more connection.
                is_held_up = self._open_at > now and plan.waiting and job.outcome.status
                if is_held_up and (job.duration < PATIENCE / 2 or not self._is_busy()):
                    self._exempt(plan)

    def _add(self, batches: list[Batch]) -> None:
        taken = Counter(job.plan.target.origin for job in self._jobs)
        for jobs, answers in batches:
            (plan := jobs[0].plan).waiting.extend(jobs)
            self.everyone[plan] = self._by_origin[plan.target.origin][plan] = None
            if answers and not (plan.active and self._is_busy()):
                self._exempt(plan)
            if not plan.active:
                self.unserved[plan] = None
        # Those that answer go to the front, past any that only used to.
        for jobs, answers in reversed(batches):
            if answers and jobs[0].plan in self.unserved:
                self.unserved.move_to_end(jobs[0].plan, last=False)
        for origin in {jobs[0].plan.target.origin for jobs, _ in batches}:
            self._share(origin, len(self._pool.idle.get(origin, ())) - taken[origin])

    def _exempt(self, plan: Plan) -> None:
        if len(self.exempt) < ENOUGH_REQUESTS:
            self.exempt[plan] = None

    def _share(self, origin: str, count: int) -> None:
        while count > 0 and origin in self._by_origin:
            self._start(_next_turn(self._by_origin[origin]))
            count -= 1

    def _open(self, now: float) -> None:
        # Two at a time, so that answers are read between their handshakes.
        for _ in range(min(len(self.exempt), 2)):
            self._start(next(iter(self.exempt)))
        unanswered = self._unanswered
        while unanswered and unanswered[oldest := next(iter(unanswered))] < now - MEMORY:
            del unanswered[oldest]
        self._open_at = max(self._open_at, now - LONGEST_GAP / 2)
        while self.everyone and self._open_at <= now:
            job = (plan := _next_turn(self.unserved or self.everyone)).waiting[0]
            # An answer may soon free a connection: its own, or that of another on a crowded host.
            can_wait = (
                not self.unserved or len(self._by_origin[plan.target.origin]) > ENOUGH_REQUESTS
            )
            if can_wait and job.read_at > now - PATIENCE and self._is_busy():
                return
            self._start(plan)
            self._opened += 1
            unanswered[job] = now
            self._open_at += min(len(unanswered) * GAP, LONGEST_GAP)

    def _start(self, plan: Plan) -> None:
        self._jobs.append(plan.waiting.popleft())
        plan.active, self._in_flight = plan.active + 1, self._in_flight + 1
        self.exempt.pop(plan, None)
        self.unserved.pop(plan, None)
        if not plan.waiting:
            del self.everyone[plan], self._by_origin[plan.target.origin][plan]
            if not self._by_origin[plan.target.origin]:
                del self._by_origin[plan.target.origin]


def _next_turn(line: dict[Plan, None]) -> Plan:
    """The first, which goes to the back."""
    plan = next(iter(line))
    line[plan] = line.pop(plan)
    return plan
