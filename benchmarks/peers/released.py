"""django-webhooks 0.1.0, taken from the git history, with the benchmark settings that it had."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import databases, draining, processes, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require
from benchmarks.harness.results import Row
from benchmarks.harness.workload import Load, Subscriber
from benchmarks.peers import environments

COMMIT = "bdad813"
NAME = "version 0.1.0"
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


def time_saves(bench: Bench, count: int) -> list[dict[str, float]]:
    url = f"{bench.receiver.origins(1)[0]}/ok/save/0"
    job = json.dumps({"count": count, "bound": True, "fields": None})
    with bench.databases.bare():
        _run("django", "migrate", "--run-syncdb")
        _run(
            "django",
            "shell",
            "-c",
            f"from django_webhooks import subscribe; subscribe(url={url!r})",
        )
        runs = [json.loads(_run("benchmarks.shop.save", job)) for _ in bench.runs]
        queued = databases.scalar("SELECT count(*) FROM django_webhooks_delivery")
    require(queued == count * len(runs), f"{COMMIT} queued {queued} deliveries.")
    return runs


def own_benchmark(bench: Bench, scenarios: list[str], scale: float, runs: int) -> dict[str, Row]:
    """For the scenarios that call the app in the harness's own process. The rows are by name."""
    output = bench.scratch / "released"
    options = [f"--scale={scale}", f"--runs={runs}", f"--output={output}"]
    _run("benchmarks", *options, "--only", *scenarios)
    return {
        row["name"]: Row(row["name"], row["unit"], row["samples"], details=row["details"])
        for row in json.loads((output / "results.json").read_text())["rows"]
    }


def _run(module: str, *arguments: str) -> str:
    folder = install()
    return processes.output_of([environments.python(folder), "-m", module, *arguments], cwd=folder)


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
