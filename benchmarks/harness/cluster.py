"""A real `qcluster`."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from benchmarks.harness import processes
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import wait_for
from django_webhooks.models import AT_ONCE, Endpoint, Worker
from django_webhooks.models.worker import HEARTBEAT

QCLUSTER = [sys.executable, "-m", "django", "qcluster"]


@contextmanager
def started(bench: Bench) -> Iterator[int]:
    """Gives its pid at once, so that a measurement can see the first delivery."""
    with (
        processes.logging_to(bench.scratch / "qcluster.log", QCLUSTER) as process,
        _profiled(bench),
    ):
        yield process.pid
    # It was killed. The next cluster on this database should not wait for its leases.
    Worker.objects.all().delete()
    Endpoint.objects.exclude(worker="").update(worker="", leased_until=AT_ONCE)


@contextmanager
def settled(bench: Bench, workers: int | None = None) -> Iterator[int]:
    """Gives its pid once the workers have seen each other."""
    with started(bench) as pid:
        worker_pids(workers)
        time.sleep(HEARTBEAT.total_seconds() * 1.5)
        yield pid


def worker_pids(workers: int | None = None) -> list[int]:
    wait_for("workers", Worker.objects.count, workers or 1)
    return list(Worker.objects.values_list("pid", flat=True))


def _profiled(bench: Bench) -> AbstractContextManager[None]:
    return nullcontext() if bench.py_spy is None else _py_spy(bench, bench.py_spy)


@contextmanager
def _py_spy(bench: Bench, options: list[str]) -> Iterator[None]:
    pid = worker_pids()[0]
    profile = bench.output / f"worker-{pid}.profile"
    command = [str(Path(sys.executable).with_name("py-spy")), "record", "--format=raw"]
    command += [f"--pid={pid}", f"--output={profile}", *options]
    with processes.logging_to(bench.scratch / "py-spy.log", command) as spy:
        yield
        spy.send_signal(signal.SIGINT)
        spy.wait()
    print(f"Wrote {profile}.")
