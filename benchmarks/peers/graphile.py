"""graphile-worker with undici, on Node.

It is spared what a product needs beyond sending: it checks no address, keeps its secrets in the
clear, has no limit per endpoint, and keeps neither the event nor the delivery once it is sent.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import cycle, product
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID, uuid4

from django.db import connection

from benchmarks.harness import databases, draining, processes, traffic, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.workload import Load, Subscriber
from benchmarks.peers import environments
from django_webhooks.encoding import encode

NAME = "graphile-worker"
SITE = Path(__file__).with_name("graphile_site")
TABLES = """
    CREATE TABLE endpoint (id int PRIMARY KEY, store text UNIQUE, url text, secret text);
    CREATE TABLE attempt (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, event_id uuid, endpoint_id int,
        number int, started_at timestamptz, duration_ms int, status_code smallint,
        response_excerpt text
    );
    CREATE INDEX ON attempt (event_id);
    CREATE INDEX ON attempt (endpoint_id, id);
"""
# One statement finds the tenant's endpoints and adds their jobs. In a function it is planned once.
EMIT = """CREATE FUNCTION emit(tenant text, event uuid, body json) RETURNS void AS $$ BEGIN
    PERFORM graphile_worker.add_jobs(ARRAY(
        SELECT (
            'deliver', json_build_object('endpoint', id, 'id', event, 'body', body),
            NULL, NULL, NULL, NULL, NULL, NULL
        )::graphile_worker.job_spec
        FROM endpoint WHERE store = tenant
    ));
END $$ LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan"""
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
    # After a fetch that did not fill the queue, about this long passes before the next.
    refetch_ms: int = 0
    # How long results are gathered before they are written.
    batch_ms: int = 50
    # Whether PostgreSQL keeps one plan for each of its prepared statements.
    generic_plans: bool = False


# By the behaviour of the endpoints.
BEST = {"ok": Tuning(2, 200, 8000, 32), "mixed": Tuning(2, 1000, 500, 1)}
CANDIDATES = {
    "ok": [Tuning(*each) for each in product((1, 2), (100, 200), (500, 2000, 8000), (32, 100))],
    "mixed": [Tuning(*each) for each in product((1, 2), (250, 500, 1000), (500,), (1, 16))],
}
# The cheapest that meet our own target for latency, a p99 of 50 ms, and gather results for no
# longer than we do. A pause between fetches drops the notifications that fall in it, so it meets
# that target only where the next event is never far off.
QUIET = Tuning(1, 10, 50, 8, batch_ms=250, generic_plans=True)
BUSY = QUIET._replace(refetch_ms=20)
BUSY_RATE = 100
EVERYDAY_CANDIDATES = [
    QUIET,
    QUIET._replace(processes=2),
    QUIET._replace(jobs=100, queue=500),
    QUIET._replace(jobs=4, queue=4),
    QUIET._replace(queue=0),
    QUIET._replace(batch_ms=50),
    QUIET._replace(generic_plans=False),
    BUSY,
    BUSY._replace(refetch_ms=30),
]


def install() -> Path:
    def npm_install(folder: Path) -> None:
        shutil.copy(SITE / "package.json", folder)
        processes.output_of(["npm", "install", "--no-package-lock", "--no-audit"], cwd=folder)

    folder = environments.ensure("graphile", [(SITE / "package.json").read_text()], npm_install)
    shutil.copy(SITE / "worker.js", folder)
    return folder


def drain(bench: Bench, load: Load, tuning: Tuning | None = None) -> draining.Drain:
    with bench.databases.empty():
        subscribers = workload.subscribe(
            bench.receiver, load.endpoints, load.behaviour, hosts=load.hosts
        )
        _create_tables(subscribers)
        _enqueue(subscribers, load)
        bench.receiver.expect(workload.secrets_of(subscribers))
        with _running(bench, tuning or BEST[load.behaviour]) as pid:
            return draining.watch(bench, pid, load.deliveries, _first_attempts)


def best_at(rate: float) -> Tuning:
    return BUSY if rate >= BUSY_RATE else QUIET


@contextmanager
def sender(bench: Bench, tuning: Tuning) -> Iterator[traffic.Sender]:
    with bench.databases.empty():
        subscribers = workload.subscribe_each(bench.receiver, traffic.TENANTS)
        _create_tables(subscribers)
        databases.execute(EMIT)
        with _running(bench, tuning) as pid:
            yield traffic.Sender([pid], subscribers, _emit, _attempts_since)


@contextmanager
def _running(bench: Bench, tuning: Tuning) -> Iterator[int]:
    folder = install()
    _note_versions(bench, folder)
    # A larger young generation saves it most of its garbage collection.
    node = f"node --max-semi-space-size=64 worker.js '{json.dumps(tuning._asdict())}' & "
    command = ["sh", "-c", node * tuning.processes + "wait"]
    with processes.logging_to(bench.scratch / "graphile.log", command, cwd=folder) as shell:
        yield shell.pid


def _create_tables(subscribers: list[Subscriber]) -> None:
    processes.output_of(["node", "worker.js"], cwd=install())
    databases.execute(TABLES)
    with connection.cursor() as cursor, cursor.copy("COPY endpoint FROM STDIN") as copy:
        for each in subscribers:
            copy.write_row([each.id, each.store, each.url, each.secret])


def _emit(order: dict[str, Any]) -> str:
    """The body is nested in the job, which takes less room than as a string."""
    id_ = str(uuid4())
    timestamp = datetime.now(UTC).isoformat(timespec="milliseconds")
    body = encode({"id": id_, "type": "order.paid", "timestamp": timestamp, "data": order})
    params = {"tenant": order["store"], "event": id_, "body": body}
    databases.execute("SELECT emit(%(tenant)s, %(event)s, %(body)s)", params)
    return id_


def _enqueue(subscribers: list[Subscriber], load: Load) -> None:
    """Each job carries its finished body."""
    databases.execute("CREATE TEMPORARY TABLE payload (value json)")
    orders = workload.orders(subscribers, load.deliveries, load.size)
    with connection.cursor() as cursor, cursor.copy("COPY payload FROM STDIN") as copy:
        for order, to in zip(orders, cycle(subscribers)):
            id_ = str(UUID(int=order["id"]))
            head = {"id": id_, "type": "order.paid", "timestamp": "2026-01-01T00:00:00.000Z"}
            body = encode({**head, "data": order})
            copy.write_row([json.dumps({"endpoint": to.id, "id": id_, "body": body})])
    databases.execute(f"{ADD_JOBS}; DROP TABLE payload; ANALYZE graphile_worker._private_jobs")


def _first_attempts() -> int:
    return int(databases.scalar("SELECT count(*) FROM attempt WHERE number = 1"))


def _attempts_since(moment: datetime) -> int:
    return int(databases.scalar(f"SELECT count(*) FROM attempt WHERE started_at >= '{moment}'"))


def _note_versions(bench: Bench, folder: Path) -> None:
    bench.versions["Node"] = processes.output_of(["node", "--version"]).strip("v\n")
    for name in ("graphile-worker", "undici"):
        package = json.loads((folder / "node_modules" / name / "package.json").read_text())
        bench.versions[name] = package["version"]
