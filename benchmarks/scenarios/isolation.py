"""A healthy endpoint's latency, beside a host task or other endpoints that could delay it."""

from collections.abc import Callable
from functools import partial

from django_q.tasks import async_task

from benchmarks.harness import cluster, databases, pacing, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require, wait_for
from benchmarks.harness.results import Target
from benchmarks.harness.workload import KB
from django_webhooks.models import database

TASK_SECONDS = 11
# Long enough for the hanging requests to time out, and for their successors to start.
HANGING_SECONDS = 22
HANGING = 10_000
BUSY = 160
QUEUED_EACH = 150
ENDPOINT_UPDATES = """SELECT n_tup_upd FROM pg_stat_user_tables
    WHERE relname = 'django_webhooks_endpoint'"""


def computing_task(bench: Bench) -> None:
    _beside_task(bench, "Beside a host task that computes", "compute")


def locking_task(bench: Bench) -> None:
    name = "Beside a host task that holds the interpreter lock for 10 s"
    _beside_task(bench, name, "hold_interpreter_lock")


def tenants(bench: Bench) -> None:
    def disturb() -> None:
        stuck = workload.subscribe(bench.bad_receiver, 100, "hang", tenants=1)
        workload.emit_backlog(stuck, 3, 400 * KB)

    name = "Answering in 1.2 s, beside a tenant with 100 that hang and three 400 KB events"
    _beside_hanging(bench, name, disturb, behaviour="slower", rate=5)


def hanging(bench: Bench) -> None:
    count = bench.scaled(HANGING)

    def disturb() -> None:
        with database.atomic():
            workload.emit_backlog(workload.subscribe(bench.bad_receiver, count, "hang"), count)

    _beside_hanging(bench, f"Beside {count:,} subscriptions that hang", disturb)


def starting_to_hang(bench: Bench) -> None:
    receiver = bench.bad_receiver

    def disturb() -> None:
        busy = workload.subscribe(receiver, BUSY, "slow")
        receiver.expect(workload.secrets_of(busy))
        with database.atomic():
            workload.emit_backlog(busy, BUSY * QUEUED_EACH)
        wait_for("arrivals", lambda: receiver.totals().distinct, BUSY * QUEUED_EACH // 3)
        receiver.stall([subscriber.path for subscriber in busy])

    _beside_hanging(bench, f"Beside {BUSY} busy subscriptions that start to hang", disturb)


def _beside_task(bench: Bench, name: str, task: str) -> None:
    started = bench.scratch / task

    def disturb() -> None:
        started.unlink(missing_ok=True)
        async_task(f"benchmarks.shop.tasks.{task}", started)
        wait_for("tasks", started.exists, 1)

    # With one worker, the task cannot avoid the one that looks after delivery.
    measure = partial(_measure, bench, disturb, TASK_SECONDS, q_options={"workers": 1})
    pacing.report(bench, name, [measure() for _ in bench.runs], Target("at most", 50))


def _beside_hanging(
    bench: Bench,
    name: str,
    disturb: Callable[[], None],
    behaviour: str = "ok",
    rate: float = pacing.RATE,
) -> None:
    runs = []
    for _ in bench.runs:
        bench.bad_receiver.expect({})
        run = _measure(bench, disturb, HANGING_SECONDS, behaviour, rate)
        run.details["hanging requests"] = bench.bad_receiver.totals().hanging
        require(run.details["hanging requests"], "No request was left hanging.")
        runs.append(run)
    pacing.report(bench, name, runs, Target("at most", 100))


def _measure(
    bench: Bench,
    disturb: Callable[[], None],
    seconds: int,
    behaviour: str = "ok",
    rate: float = pacing.RATE,
    q_options: dict[str, object] | None = None,
) -> pacing.Latency:
    with bench.databases.empty():
        healthy = workload.subscribe(bench.receiver, 1, behaviour)
        with cluster.settled(bench, q_options):
            pacing.measure(bench, healthy, 2)  # It has been called before.
            disturb()
            run = pacing.measure(bench, healthy, round(bench.scaled(seconds, 3) * rate), rate)
            run.details["endpoint updates"] = databases.scalar(ENDPOINT_UPDATES)
            return run
