"""graphile-worker with undici, on Node.

It is spared what a product needs beyond sending: it checks no address, keeps its secrets in the
clear, has no limit per endpoint, and keeps neither the event nor the delivery once it is sent.
"""

import json
import shutil
from itertools import cycle, product
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

from django.db import connection

from benchmarks.harness import databases, draining, processes, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.workload import Load, Subscriber
from benchmarks.peers import environments
from django_webhooks.encoding import encode

SITE = Path(__file__).with_name("graphile_site")
TABLES = """
    CREATE TABLE endpoint (id int PRIMARY KEY, url text, secret text);
    CREATE TABLE attempt (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, event_id uuid, endpoint_id int,
        number int, started_at timestamptz, duration_ms int, status_code smallint,
        response_excerpt text
    );
    CREATE INDEX ON attempt (event_id);
    CREATE INDEX ON attempt (endpoint_id, id);
    CREATE TEMPORARY TABLE payload (value json);
"""
ADD_JOBS = """SELECT count(*) FROM graphile_worker.add_jobs(ARRAY(
    SELECT ('deliver', value, NULL, NULL, NULL, NULL, NULL, NULL)::graphile_worker.job_spec
    FROM payload
))"""


class Tuning(NamedTuple):
    processes: int
    # In each process: the jobs that run at once, and those that are fetched at once.
    jobs: int
    queue: int
    # To each host.
    connections: int


# By the behaviour of the endpoints.
BEST = {"ok": Tuning(2, 200, 8000, 32), "mixed": Tuning(2, 1000, 500, 1)}
CANDIDATES = {
    "ok": [Tuning(*each) for each in product((1, 2), (100, 200), (500, 2000, 8000), (32, 100))],
    "mixed": [Tuning(*each) for each in product((1, 2), (250, 500, 1000), (500,), (1, 16))],
}


def install() -> Path:
    def npm_install(folder: Path) -> None:
        shutil.copy(SITE / "package.json", folder)
        processes.output_of(["npm", "install", "--no-package-lock", "--no-audit"], cwd=folder)

    folder = environments.ensure("graphile", [(SITE / "package.json").read_text()], npm_install)
    shutil.copy(SITE / "worker.js", folder)
    return folder


def drain(bench: Bench, load: Load, tuning: Tuning | None = None) -> draining.Drain:
    folder, tuning = install(), tuning or BEST[load.behaviour]
    _note_versions(bench, folder)
    # A larger young generation saves it most of its garbage collection.
    node = f"node --max-semi-space-size=64 worker.js '{json.dumps(tuning._asdict())}' & "
    command = ["sh", "-c", node * tuning.processes + "wait"]
    with bench.databases.empty():
        subscribers = workload.subscribe(
            bench.receiver, load.endpoints, load.behaviour, hosts=load.hosts
        )
        processes.output_of(["node", "worker.js"], cwd=folder)
        _enqueue(subscribers, load)
        bench.receiver.expect(workload.secrets_of(subscribers))
        with processes.logging_to(bench.scratch / "graphile.log", command, cwd=folder) as shell:
            return draining.watch(bench, shell.pid, load.deliveries, _first_attempts)


def _enqueue(subscribers: list[Subscriber], load: Load) -> None:
    """Each job carries its finished body."""
    databases.execute(TABLES)
    orders = workload.orders(subscribers, load.deliveries, load.size)
    with connection.cursor() as cursor:
        with cursor.copy("COPY endpoint FROM STDIN") as copy:
            for each in subscribers:
                copy.write_row([each.id, each.url, each.secret])
        with cursor.copy("COPY payload FROM STDIN") as copy:
            for order, to in zip(orders, cycle(subscribers)):
                id_ = str(UUID(int=order["id"]))
                head = {"id": id_, "type": "order.paid", "timestamp": "2026-01-01T00:00:00.000Z"}
                body = encode({**head, "data": order})
                copy.write_row([json.dumps({"endpoint": to.id, "id": id_, "body": body})])
    databases.execute(f"{ADD_JOBS}; DROP TABLE payload; ANALYZE graphile_worker._private_jobs")


def _first_attempts() -> int:
    return int(databases.scalar("SELECT count(*) FROM attempt WHERE number = 1"))


def _note_versions(bench: Bench, folder: Path) -> None:
    bench.versions["Node"] = processes.output_of(["node", "--version"]).strip("v\n")
    for name in ("graphile-worker", "undici"):
        package = json.loads((folder / "node_modules" / name / "package.json").read_text())
        bench.versions[name] = package["version"]
