"""Which waiting job starts next: on a connection that is open, or on a new one.

A TLS handshake costs as much as twenty requests. Hundreds at once would delay every endpoint, and a
receiver that answers at once needs only a few connections. So there is one rule:

    In each tick, some subscriptions that have no request under way get a new connection. A few
    others get one more, in turns, once their jobs have waited a little.

It applies to two groups, which do not hold each other up: the endpoints that answer, and the silent
ones, which are untried or hanging. A success moves its subscription to the first at once.
"""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence, Sized
from itertools import islice
from typing import NamedTuple

from django_webhooks.worker.job import Job, Recipient

# In seconds.
TICK = 0.01
# For each request under way, and each other subscription of the group that is busy.
WAIT = 0.004
LONGEST_WAIT = 0.5


class Openings(NamedTuple):
    """New connections in each tick."""

    first: int
    further: int


ANSWERING = Openings(first=32, further=6)
SILENT = Openings(first=6, further=2)


class _Line:
    """The jobs of one subscription that have yet to start, and a count of those that have."""

    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.jobs: deque[Job] = deque()
        self.under_way = 0


class _Group:
    def __init__(self, openings: Openings) -> None:
        self._openings = openings
        self._firsts_left = openings.first
        self.busy: set[_Line] = set()
        # Those of them that have a job waiting, in order of turn.
        self.waiting: dict[_Line, None] = {}

    def begin_tick(self, now: float) -> list[_Line]:
        """Returns the lines that get a further connection."""
        self._firsts_left = self._openings.first
        wait = WAIT * (len(self.busy) - 1)
        served = (line for line in self.waiting if line.under_way)
        overdue = (
            line
            for line in served
            if now - line.jobs[0].read_at >= min(wait * line.under_way, LONGEST_WAIT)
        )
        lines = list(islice(overdue, self._openings.further))
        for line in lines:
            self.waiting[line] = self.waiting.pop(line)  # It goes to the back.
        return lines

    def grant_firsts(self) -> list[_Line]:
        unserved = (line for line in self.waiting if not line.under_way)
        lines = list(islice(unserved, self._firsts_left))
        self._firsts_left -= len(lines)
        return lines


class Ramp:
    def __init__(self) -> None:
        self._lines: dict[Recipient, _Line] = {}
        # The lines that have a job waiting, in order of turn.
        self._by_origin: dict[str, dict[_Line, None]] = {}
        self._answering = _Group(ANSWERING)
        self._silent = _Group(SILENT)
        self._groups = (self._answering, self._silent)
        self._tick_ends = 0.0
        # The origins that may have both an idle connection and a job for it.
        self._changed_origins: set[str] = set()

    @property
    def has_waiting(self) -> bool:
        return bool(self._by_origin)

    @property
    def silent_waiting(self) -> int:
        """How many untried or hanging endpoints wait for a connection."""
        return len(self._silent.waiting)

    def add(self, jobs: Sequence[Job]) -> None:
        """Takes jobs of one subscription."""
        recipient = jobs[0].recipient
        if recipient not in self._lines:
            self._lines[recipient] = _Line(recipient.target.origin)
        line = self._lines[recipient]
        if not line.jobs:
            self._join(line, self._answering if jobs[0].pool.pace.answers else self._silent)
            self._by_origin.setdefault(line.origin, {})[line] = None
        line.jobs.extend(jobs)
        self._changed_origins.add(line.origin)

    def remove(self, ended: Iterable[Job]) -> None:
        for job in ended:
            line = self._lines[job.recipient]
            line.under_way -= 1
            self._changed_origins.add(line.origin)
            if not line.under_way and not line.jobs:
                del self._lines[job.recipient]
                self._leave_group(line)
            elif job.succeeded and line in self._silent.waiting:
                self._join(line, self._answering)

    def take(self, idle: Mapping[str, Sized], now: float) -> list[Job]:
        """The jobs to start now, given the idle connections of each origin."""
        return self._take_for_idle(idle) + self._take_for_new(now)

    def _take_for_idle(self, idle: Mapping[str, Sized]) -> list[Job]:
        jobs = []
        for origin in self._changed_origins:
            connections = len(idle.get(origin, ()))
            lines = self._by_origin.get(origin)
            while connections and lines:
                line = next(iter(lines))
                lines[line] = lines.pop(line)  # It goes to the back.
                jobs.append(self._next_of(line))
                connections -= 1
        self._changed_origins.clear()
        return jobs

    def _take_for_new(self, now: float) -> list[Job]:
        lines = []
        if now >= self._tick_ends:
            self._tick_ends = now + TICK
            for group in self._groups:
                lines += group.begin_tick(now)
        for group in self._groups:
            lines += group.grant_firsts()
        return [self._next_of(line) for line in lines]

    def _next_of(self, line: _Line) -> Job:
        job = line.jobs.popleft()
        line.under_way += 1
        if not line.jobs:
            for group in self._groups:
                group.waiting.pop(line, None)
            del self._by_origin[line.origin][line]
            if not self._by_origin[line.origin]:
                del self._by_origin[line.origin]
        return job

    def _join(self, line: _Line, group: _Group) -> None:
        self._leave_group(line)
        group.busy.add(line)
        group.waiting[line] = None

    def _leave_group(self, line: _Line) -> None:
        for group in self._groups:
            group.busy.discard(line)
            group.waiting.pop(line, None)
