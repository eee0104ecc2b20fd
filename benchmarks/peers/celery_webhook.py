"""django-webhook on Celery and Redis, with an environment and a Redis of its own."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

from benchmarks.harness import databases, draining, postgres, processes, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require, wait_for
from benchmarks.harness.workload import Load, Subscriber
from benchmarks.peers import environments

SITE = "benchmarks.peers.celery_site"
# The best of 2, 3, 4 and 8 on two cores.
CONCURRENCY = 4


class Site(NamedTuple):
    env: dict[str, str]
    redis_port: int


def time_saves(bench: Bench, count: int, *, has_receiver: bool) -> list[dict[str, float]]:
    with _site(bench) as site:
        subscribers = workload.subscribe(bench.receiver, 1)
        return [
            _save(bench, site, subscribers, count, has_receiver=has_receiver) for _ in bench.runs
        ]


def drain(bench: Bench, load: Load) -> draining.Drain:
    """It has no tenants, so every save goes to every endpoint."""
    endpoints, python = load.endpoints, environments.python(install())
    saves = max(load.deliveries // endpoints, 5)
    command: list[str | Path] = [python, "-m", "celery", f"--app={SITE}.app", "worker"]
    command += [f"--concurrency={CONCURRENCY}", "--loglevel=ERROR"]
    command += ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    with _site(bench) as site:
        subscribers = workload.subscribe(bench.receiver, endpoints)
        _save(bench, site, subscribers, saves)
        bench.receiver.expect(workload.secrets_of(subscribers))
        with processes.logging_to(bench.scratch / "celery.log", command, site.env) as worker:
            return draining.watch(bench, worker.pid, saves * endpoints, _successes)


def _successes() -> int:
    sql = "SELECT count(*) FROM django_webhook_webhookevent WHERE status = 'SUCCESS'"
    return int(databases.scalar(sql))


def _save(
    bench: Bench,
    site: Site,
    subscribers: Sequence[Subscriber],
    count: int,
    *,
    has_receiver: bool = False,
) -> dict[str, float]:
    processes.output_of(["redis-cli", "-p", str(site.redis_port), "del", "celery"])
    secrets = {each.url: each.secret for each in subscribers}
    job = {"secrets_by_url": secrets, "count": count, "has_receiver": has_receiver}
    python = environments.python(install())
    output = processes.output_of([python, "-m", SITE, json.dumps(job)], site.env)
    timing, versions = json.loads(output)
    bench.versions.update(versions)
    queued = int(processes.output_of(["redis-cli", "-p", str(site.redis_port), "llen", "celery"]))
    require(queued == count * len(subscribers), f"{count} saves queued {queued} tasks.")
    return cast("dict[str, float]", timing)


@contextmanager
def _site(bench: Bench) -> Iterator[Site]:
    port = postgres.free_port()
    # It keeps nothing on disk, which is the peer's fastest setting.
    redis = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    log = bench.scratch / "redis.log"
    with bench.databases.empty(), processes.logging_to(log, [*redis, "--dir", bench.scratch]):
        wait_for("Redis servers", lambda: log.read_text().count("Ready to accept"), 1)
        env = {
            "DJANGO_SETTINGS_MODULE": f"{SITE}.settings",
            "BENCH_REDIS": f"redis://127.0.0.1:{port}/0",
            "no_proxy": "127.0.0.1",
        }
        yield Site(env, port)


def install() -> Path:
    requirements = ["django-webhook==0.0.15", "celery[redis]", "hiredis"]
    requirements += environments.shared_requirements()
    pip_install = partial(environments.pip_install, requirements=requirements)
    return environments.ensure("celery", [sys.version, *requirements], pip_install)
