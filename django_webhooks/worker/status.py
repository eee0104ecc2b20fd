"""How delivery is doing, read from the database so that every process sees the same."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache

from django_webhooks.conf import conf
from django_webhooks.encryption import MISSING_KEY
from django_webhooks.events import failures, versions
from django_webhooks.models import Endpoint, State, Subscription, Worker, clock
from django_webhooks.models.subscription import unmatched_patterns
from django_webhooks.queue import backlog
from django_webhooks.worker import rekeying, schemas

COUNT_LIMIT = 100_000
MAX_LISTED = 20
MAX_WAIT = timedelta(minutes=2)


@dataclass(frozen=True)
class LiveWorker:
    host: str
    pid: int
    troubles: list[str]


@dataclass(frozen=True)
class Backlog:
    """Each count stops at `COUNT_LIMIT`, and `capped` says whether one did."""

    due: int
    # Not yet due, or in a queue that waits for a retry or for the receiver's `Retry-After`.
    waiting: int
    # For a paused or disabled URL.
    stopped: int
    capped: bool
    oldest_due_seconds: float
    # Subscriptions with due deliveries and no recent lease or attempt.
    unattended: int


@dataclass(frozen=True)
class Failing:
    subscription: int
    state: str
    failures: int
    reason: str


@dataclass(frozen=True)
class Report:
    """`problems` are ours to fix. A receiver that fails, or is slow or paused, is not one."""

    problems: list[str]
    workers: list[LiveWorker]
    backlog: Backlog
    subscriptions: dict[str, int]
    # The `MAX_LISTED` that failed last.
    failing: list[Failing]
    values_under_old_keys: int

    @property
    def healthy(self) -> bool:
        return not self.problems


def report(*, min_workers: int = 1, max_wait: timedelta = MAX_WAIT) -> Report:
    now = clock.database_now()
    live = Endpoint.objects.filter(subscription__deleted_at=None)
    endpoints = list(live.defer("tally").order_by("pk"))
    workers = [
        LiveWorker(worker.host, worker.pid, worker.trouble.splitlines())
        for worker in Worker.objects.live().order_by("host", "pid")
    ]
    queued = _backlog(endpoints, now, max_wait)
    outdated = rekeying.count_outdated()

    problems = [f"{problem.message} {problem.hint}" for problem in schemas.problems()]
    if not conf.send:
        problems.append("Nothing is pushed or emailed, because WEBHOOKS['SEND'] is not True.")
    elif len(workers) < min_workers:
        problems.append(
            f"Workers delivering: {len(workers)} of {min_workers} needed. "
            "Start `qcluster`, or `webhooks worker`."
        )
    if conf.send and queued.unattended:
        problems.append(
            f"Subscriptions with deliveries that no worker has taken up for over "
            f"{max_wait.total_seconds():.0f} s: {queued.unattended}."
        )
    if outdated and rekeying.count_unreadable():
        problems.append(MISSING_KEY)
    problems += [
        f"The profile {name!r} is not in WEBHOOKS['PROFILES']." for name in missing_profiles()
    ]
    problems += [describe_unmatched(*item) for item in unmatched_events().items()]
    problems += [*versions.problems(), *failures.problems()]
    problems += [trouble for worker in workers for trouble in worker.troubles]

    states = Counter(endpoint.state for endpoint in endpoints)
    return Report(
        problems=list(dict.fromkeys(problems)),
        workers=workers,
        backlog=queued,
        subscriptions={state.value: states[state] for state in State},
        failing=_failing(endpoints, now),
        values_under_old_keys=outdated,
    )


def missing_profiles() -> list[str]:
    """The profiles that subscriptions use and the settings lack."""
    used = Subscription.objects.live().values_list("profile", flat=True).distinct()
    return sorted(set(used) - conf.profiles.keys())


def unmatched_events() -> dict[str, list[int]]:
    """The event patterns that match no declared type, each with the subscriptions that name it."""
    found = defaultdict(list)
    known = Subscription.objects.live().filter(profile__in=conf.profiles).order_by("pk")
    unmatched = cache(unmatched_patterns)
    for pk, profile, patterns in known.values_list("pk", "profile", "events"):
        for pattern in unmatched(profile, tuple(patterns)):
            found[pattern].append(pk)
    return found


def describe_unmatched(pattern: str, ids: list[int]) -> str:
    listed = ", ".join(f"#{pk}" for pk in ids[:MAX_LISTED])
    more = f" and {len(ids) - MAX_LISTED:,} more" if ids[MAX_LISTED:] else ""
    return f"{pattern!r} matches no event type, but subscriptions ask for it: {listed}{more}."


def _backlog(endpoints: list[Endpoint], now: datetime, max_wait: timedelta) -> Backlog:
    fronts = backlog.earliest_due()
    # An `emit` during a switch to polling can queue a delivery that will never be pushed.
    pushing = set(Endpoint.objects.pushing().values_list("pk", flat=True))
    beating = set(Worker.objects.beating().values_list("pk", flat=True))
    stopped = []
    held = []
    flowing = []
    oldest = now
    unattended = 0
    for endpoint in endpoints:
        if endpoint.pk not in fronts or endpoint.pk not in pushing:
            continue
        if endpoint.is_stopped:
            stopped.append(endpoint.pk)
        elif endpoint.resume_at and endpoint.resume_at > now:
            held.append(endpoint.pk)
        else:
            flowing.append(endpoint.pk)
            due_at = max(filter(None, [fronts[endpoint.pk] or now, endpoint.resume_at]))
            oldest = min(oldest, due_at)
            # A long queue behind a rate limit or a slow receiver is old, but is being served.
            signs = [endpoint.leased_until, endpoint.last_success_at, endpoint.last_failure_at]
            last_sign = max(filter(None, [due_at, *signs]))
            if endpoint.worker not in beating and last_sign < now - max_wait:
                unattended += 1
    due = backlog.count(flowing, COUNT_LIMIT, due_by=now)
    waiting = backlog.count(held, COUNT_LIMIT) + backlog.count(flowing, COUNT_LIMIT, due_after=now)
    on_stopped_urls = backlog.count(stopped, COUNT_LIMIT)
    return Backlog(
        due=due,
        waiting=min(waiting, COUNT_LIMIT),
        stopped=on_stopped_urls,
        capped=max(due, waiting, on_stopped_urls) >= COUNT_LIMIT,
        oldest_due_seconds=(now - oldest).total_seconds(),
        unattended=unattended,
    )


def _failing(endpoints: list[Endpoint], now: datetime) -> list[Failing]:
    failing = [e for e in endpoints if e.state in (State.FAILING, State.DISABLED)]
    failing.sort(key=lambda endpoint: endpoint.last_failure_at or now, reverse=True)
    return [
        Failing(e.pk, e.state.value, e.failure_count, e.last_failure_reason)
        for e in failing[:MAX_LISTED]
    ]
