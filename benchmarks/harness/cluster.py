"""A real `qcluster`."""

import json
import signal
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from benchmarks.harness import processes
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import wait_for
from django_webhooks.models import Endpoint, Worker
from django_webhooks.models.endpoint import UNLEASED
from django_webhooks.models.worker import HEARTBEAT

QCLUSTER = [sys.executable, "-m", "django", "qcluster"]


@contextmanager
def started(bench: Bench, q_options: Mapping[str, object] | None = None) -> Iterator[int]:
    """Gives its pid at once, so that a measurement can see the first delivery."""
    # A killed cluster leaves its lock files in TMPDIR.
    env = {"BENCH_Q_CLUSTER": json.dumps(q_options or {}), "TMPDIR": str(bench.scratch)}
    with (
        processes.logging_to(bench.scratch / "qcluster.log", QCLUSTER, env) as process,
        _profiled(bench),
    ):
        yield process.pid
    # It was killed. The next cluster on this database should not wait for its leases.
    Worker.objects.all().delete()
    Endpoint.objects.exclude(worker="").update(worker="", leased_until=UNLEASED)


@contextmanager
def settled(bench: Bench, q_options: Mapping[str, object] | None = None) -> Iterator[int]:
    """Gives its pid once the delivery processes have seen each other."""
    with started(bench, q_options) as pid:
        worker_pids()
        time.sleep(HEARTBEAT.total_seconds() * 2)
        yield pid


def worker_pids() -> list[int]:
    wait_for("delivery processes", Worker.objects.count, 1)
    return list(Worker.objects.values_list("pid", flat=True))


def _profiled(bench: Bench) -> AbstractContextManager[None]:
    return nullcontext() if bench.py_spy is None else _py_spy(bench, bench.py_spy)


@contextmanager
def _py_spy(bench: Bench, options: list[str]) -> Iterator[None]:
    pid = worker_pids()[0]
    profile = bench.output / f"worker-{pid}.profile"
    command = [str(Path(sys.executable).with_name("py-spy")), "record", *options]
    command += [f"--pid={pid}", f"--output={profile}"]
    with processes.logging_to(bench.scratch / "py-spy.log", command) as spy:
        yield
        spy.send_signal(signal.SIGINT)
        spy.wait()
    print(f"Wrote {profile}." if profile.exists() else "py-spy wrote no profile.")
