"""django-webhooks 0.1.0, taken from the git history, with the benchmark settings that it had."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import databases, draining, processes, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require
from benchmarks.harness.workload import Load, Subscriber
from benchmarks.peers import environments

COMMIT = "bdad813"
FILL = Path(__file__).with_name("released_fill.py")


def install() -> Path:
    requirements = [".[bench]", *environments.shared_requirements()]

    def check_out(folder: Path) -> None:
        archive = folder / "source.tar"
        processes.output_of(["git", "archive", f"--output={archive}", COMMIT])
        processes.output_of(["tar", "-xf", archive], cwd=folder)
        environments.pip_install(folder, requirements)

    return environments.ensure("released", [COMMIT, sys.version, *requirements], check_out)


def drain(bench: Bench, load: Load) -> draining.Drain:
    folder = install()
    command: list[str | Path] = [environments.python(folder), "-m", "django", "qcluster"]
    with bench.databases.bare():
        bench.receiver.expect(workload.secrets_of(_fill(bench, folder, load)))
        with processes.logging_to(bench.scratch / "released.log", command, cwd=folder) as cluster:
            result = draining.watch(bench, cluster.pid, load.deliveries, _first_attempts)
            peaks = map(processes.peak_megabytes, processes.family(cluster.pid))
            result.details[draining.PEAK] = max(peaks)
        result.details[draining.STORED] = draining.stored_bytes() / load.deliveries
        return result


def _fill(bench: Bench, folder: Path, load: Load) -> list[Subscriber]:
    command: list[str | Path] = [environments.python(folder), "-P", FILL]
    env = {"PYTHONPATH": str(folder)}
    with processes.running(command, env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as fill:
        assert fill.stdin
        assert fill.stdout
        job = [bench.receiver.origins(load.hosts), load.endpoints, load.behaviour]
        print(json.dumps(job), file=fill.stdin, flush=True)
        subscribers = [Subscriber(*fields) for fields in json.loads(fill.stdout.readline())]
        for order in workload.orders(subscribers, load.deliveries, load.size):
            print(json.dumps(order), file=fill.stdin)
        fill.stdin.close()
        require(fill.wait() == 0, f"{COMMIT} could not store its backlog.")
    return subscribers


def _first_attempts() -> int:
    return int(databases.scalar("SELECT count(*) FROM django_webhooks_attempt WHERE number = 1"))
