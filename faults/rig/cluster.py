"""A real `qcluster`."""

import os

from faults.rig.process import Process, python
from faults.site import current_site

WORKERS = 2


class Cluster(Process):
    def __init__(self, *, dedicated: bool) -> None:
        name = "dedicated" if dedicated else "shared"
        env = {**os.environ, "Q_CLUSTER_NAME": name if dedicated else ""}
        super().__init__(name, python("django", "qcluster"), env=env)

    @property
    def workers(self) -> frozenset[int]:
        """Those that are alive."""
        own = (note["pid"] for note in current_site().notes("workers") if note["group"] == self.pid)
        return frozenset(filter(self.owns, own))

    def start_and_wait(self) -> None:
        self.start()
        self.wait_for_workers()

    def wait_for_workers(self) -> None:
        self.wait_until(lambda: len(self.workers) == WORKERS)
