"""A real `qcluster`."""

import os

from faults.environment import environment
from faults.servers.process import Process, python

# django-q workers in a cluster, and as many delivery processes.
PROCESSES = 2


class Cluster(Process):
    def __init__(self, *, dedicated: bool) -> None:
        name = "dedicated" if dedicated else "shared"
        # A killed cluster leaves its lock files in TMPDIR.
        env = {**os.environ, "TMPDIR": environment().folder}
        env["Q_CLUSTER_NAME"] = name if dedicated else ""
        super().__init__(name, python("django", "qcluster"), env=env)

    @property
    def senders(self) -> frozenset[int]:
        """Its delivery processes."""
        return self._alive("senders")

    @property
    def task_workers(self) -> frozenset[int]:
        return self._alive("task-workers")

    def start_and_wait(self) -> None:
        self.start()
        self.wait_until_complete()

    def wait_until_complete(self) -> None:
        self.wait_until(lambda: min(len(self.senders), len(self.task_workers)) >= PROCESSES)

    def _alive(self, log: str) -> frozenset[int]:
        return frozenset(filter(self.owns, (entry["pid"] for entry in environment().read_log(log))))
