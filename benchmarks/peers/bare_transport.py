"""Peer (c), the limit: signing and sending on as many processes as we have, with no database."""

import json
import sys

from django_q.conf import Conf as QConf

from benchmarks.harness import draining, processes, workload
from benchmarks.harness.bench import Bench
from django_webhooks.encoding import encode

# In each process.
THREADS = 2
CANDIDATES = (1, 2, 4, 8, 16)


def drain(bench: Bench, count: int, endpoints: int, threads: int = THREADS) -> draining.Drain:
    with bench.databases.empty():
        subscribers = workload.subscribe(bench.receiver, endpoints)
    bench.receiver.expect(workload.secrets_of(subscribers))
    job = {
        "endpoints": [[subscriber.url, subscriber.secret] for subscriber in subscribers],
        "data": encode(next(workload.orders(subscribers, 1))),
        "count": count,
        "processes": QConf.WORKERS,
        "threads": threads,
    }
    command = [sys.executable, "-m", "benchmarks.peers.bare_sender", json.dumps(job)]
    with processes.logging_to(bench.scratch / "bare.log", command) as process:
        return draining.watch(bench, process.pid, count, recorded=None)
