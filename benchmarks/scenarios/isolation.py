"""A healthy endpoint, and one that needs retries, beside many that hang or a busy host task."""

import os
from unittest.mock import patch

from django_q.tasks import async_task

from benchmarks.harness import cluster, draining, history, pacing, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require, require_delivered, wait_for
from benchmarks.harness.results import Row, Target
from benchmarks.harness.workload import Subscriber
from django_webhooks.models import Attempt, Delivery, clock
from django_webhooks.transport import Reason

HANGING = 200
QUEUED_EACH = 100
# 18 s: long enough for the hanging requests to time out, and for their successors to start.
EVENTS = 3600
EVENTS_PER_RETRY = 100


class Retries:
    """Emits to an endpoint that fails each delivery once, and notes when each retry is due."""

    def __init__(self, subscriber: Subscriber, count: int) -> None:
        self.subscriber, self.count = subscriber, count
        self.due_at: dict[str, float] = {}

    def step(self, number: int) -> None:
        if number % EVENTS_PER_RETRY == 0:
            self.note_due_times()
            if number // EVENTS_PER_RETRY < self.count:
                workload.emit_backlog([self.subscriber], 1)

    def note_due_times(self) -> int:
        waiting = Delivery.objects.filter(subscription=self.subscriber.id, failures=1)
        for event_id, due_at in waiting.values_list("event_id", "due_at"):
            if due_at:
                self.due_at[str(event_id)] = due_at.timestamp()
        return len(self.due_at)


def hanging(bench: Bench) -> None:
    with history.copy(bench, history.LARGE):
        stuck = workload.subscribe(bench.receiver, bench.scaled(HANGING), "hang")
        queued = history.queue_every_event(stuck[0])
        workload.emit_backlog(stuck, len(stuck) * QUEUED_EACH)
        runs = [_measure(bench, len(stuck)) for _ in bench.runs]
    name = f"Beside {len(stuck)} that hang, one with {queued:,} queued"
    pacing.report(bench, name, [latencies for latencies, _, _ in runs], {99: 100})
    details = {"fewest timeouts recorded": min(timeouts for _, _, timeouts in runs)}
    latest = [lateness for _, lateness, _ in runs]
    bench.report(Row(f"{name}, latest retry", "ms late", latest, Target("at most", 1000), details))


def busy(bench: Bench) -> None:
    runs = []
    for _ in bench.runs:
        with bench.databases.empty(), patch.dict(os.environ, BENCH_Q_CLUSTER='{"workers": 1}'):
            async_task(f"{__name__}.compute")
            runs.append(_measure(bench, hanging=0, workers=1))
    name = "One worker, in a host task that computes"
    pacing.report(bench, name, [latencies for latencies, _, _ in runs], {})
    latest = [lateness for _, lateness, _ in runs]
    bench.report(Row(f"{name}, latest retry", "ms late", latest, Target("at most", 1000)))


def compute() -> None:
    """With a brief system call now and then, which is the worst case for other threads."""
    while True:
        sum(range(4000))
        os.stat(".")


def _measure(
    bench: Bench, hanging: int, workers: int | None = None
) -> tuple[pacing.Latencies, float, int]:
    since, count = clock.now(), bench.scaled(EVENTS, least=300)
    healthy = workload.subscribe(bench.receiver, 1)
    # The last retries fall due while the healthy endpoint is still being measured.
    retries = Retries(workload.subscribe(bench.receiver, 1, "flaky")[0], count // 150)
    bench.receiver.expect(workload.secrets_of([*healthy, retries.subscriber]))
    with cluster.settled(bench, workers):
        committed = pacing.emit_steadily(healthy, count, retries.step)
        wait_for("retries scheduled", retries.note_due_times, retries.count)
        wait_for("successes", draining.successes_since(since), count + retries.count, every=0.2)
        totals, arrivals = bench.receiver.totals(), bench.receiver.arrivals()
    require_delivered(totals, count + retries.count)
    require(totals.hanging >= hanging, f"Only {totals.hanging} requests were left hanging.")
    lateness = [arrivals[id_][1] - due_at for id_, due_at in retries.due_at.items()]
    require(min(lateness) > -0.05, f"A retry came {-min(lateness):.2f} s early.")
    timeouts = Attempt.objects.since(since).filter(reason=Reason.TIMEOUT).count()
    return pacing.latencies(committed, arrivals), max(lateness) * 1000, timeouts
