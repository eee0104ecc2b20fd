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
        self._groups: set[int] = set()

    @property
    def workers(self) -> list[int]:
        """Those that are alive."""
        notes = current_site().notes("workers")
        return [n["pid"] for n in notes if n["group"] == self.pid and self.owns(n["pid"])]

    @property
    def all_workers(self) -> frozenset[int]:
        """Those of every start, dead or alive."""
        notes = current_site().notes("workers")
        return frozenset(note["pid"] for note in notes if note["group"] in self._groups)

    def start(self) -> None:
        super().start()
        self._groups.add(self.pid)

    def wait_for_workers(self) -> None:
        self.wait_until(lambda: len(self.workers) == WORKERS)
