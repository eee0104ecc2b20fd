"""A real `manage.py qcluster`, in a process group of its own."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

from django.conf import settings
from django.db import connections

from django_webhooks.models import Worker
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]


class Cluster:
    """`q` overrides keys of Q_CLUSTER, `overrides` whole settings, and `name` picks the cluster."""

    def __init__(
        self,
        directory,
        *,
        workers=1,
        q=None,
        overrides=None,
        name=None,
        delivers=True,
        command=("qcluster",),
    ):
        self._command = command
        self._expected = min(workers, 2) if delivers else 0
        self._log = directory / "qcluster.log"
        settings_file = directory / "settings.pickle"
        chosen = {
            "DATABASES": {alias: connections[alias].settings_dict for alias in connections},
            "WEBHOOKS": settings.WEBHOOKS,
            "Q_CLUSTER": {**settings.Q_CLUSTER, "workers": workers, **(q or {})},
            "SECRET_KEY": settings.SECRET_KEY,
            **(overrides or {}),
        }
        settings_file.write_bytes(pickle.dumps(chosen))
        self.env = {
            **os.environ,
            "DJANGO_SETTINGS_MODULE": "tests.support.cluster_settings",
            "TEST_SETTINGS_FILE": str(settings_file),
            **({"Q_CLUSTER_NAME": name} if name else {}),
        }

    def __enter__(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "django", *self._command],
                cwd=ROOT,
                env=self.env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            eventually(self._is_up, timeout=90)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exc_info):
        self.kill()
        print(self.log)  # pytest shows it if the test failed.

    @property
    def log(self):
        return self._log.read_text()

    @property
    def worker_pids(self):
        """Of the workers that are delivering."""
        return [pid for pid in Worker.objects.values_list("pid", flat=True) if self._owns(pid)]

    def stop(self, timeout=60):
        self.process.terminate()
        self.process.wait(timeout)

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def _is_up(self):
        assert self.process.poll() is None, "qcluster exited"
        assert "Delivery process" not in self.log, "a delivery process ended"
        is_running = " running." in self.log or "qcluster" not in self._command
        return is_running and len(self.worker_pids) >= self._expected

    def _owns(self, pid):
        try:
            return os.getpgid(pid) == self.process.pid
        except ProcessLookupError:
            return False
