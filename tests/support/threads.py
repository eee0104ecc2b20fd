import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection, connections

needs_row_locks = pytest.mark.skipif(connection.vendor == "sqlite", reason="a single writer")


def together(*functions):
    """Runs each function at the same moment, on a connection of its own, and returns results."""
    barrier = Barrier(len(functions))

    def run(function):
        try:
            barrier.wait()
            return function()
        finally:
            connections.close_all()

    with ThreadPoolExecutor(len(functions)) as pool:
        return list(pool.map(run, functions))


def until_someone_waits_for_a_lock():
    sql = {
        "postgresql": "SELECT count(*) FROM pg_locks WHERE pg_backend_pid() = "
        "ANY(pg_blocking_pids(pid))",
        "mysql": "SELECT count(*) FROM information_schema.processlist WHERE db = DATABASE() "
        "AND id <> CONNECTION_ID() AND info REGEXP 'FOR UPDATE|^DELETE|^UPDATE|GET_LOCK'",
    }[connection.vendor]
    for _ in range(400):
        with connection.cursor() as cursor:
            cursor.execute(sql)
            if cursor.fetchone()[0]:
                return
        time.sleep(0.025)
    raise AssertionError("Nobody waited.")
