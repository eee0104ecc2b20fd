"""The delivery processes of a `qcluster`: started, replaced, and waited for.

django-q has a hook only in its workers, which come and go. So each delivery process holds the
lock of a file, and every worker starts one for any file that it finds unlocked. The process
stops when django-q's sentinel has ended, and `qcluster` waits for that before it exits.
"""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import parent_process
from multiprocessing.util import Finalize
from pathlib import Path
from tempfile import gettempdir
from threading import Event, Thread
from typing import Any
from uuid import uuid4

from django.dispatch import receiver
from django.utils.autoreload import get_child_arguments
from django_q.signals import post_spawn

from django_webhooks.models.worker import LEASE
from django_webhooks.worker.qcluster import VARIABLE, config

logger = logging.getLogger("django_webhooks")

# Set before `qcluster` forks, so all its workers have the same.
_MAIN_PID = os.getpid()
_LOCK_NAME = f"django-webhooks-{uuid4().hex}"
_watching = Event()


def time_left() -> Callable[[], float | None]:
    """For a delivery process: a function that gives None until it must stop, then its grace."""
    main, sentinel, lock = os.environ.pop(VARIABLE).split(",", 2)

    def check() -> float | None:
        if not _is_alive(int(main)):
            Path(lock).unlink(missing_ok=True)
            return LEASE.total_seconds() * 2 / 3
        # If the file was cleaned away, a worker has started another process by now.
        return None if _is_alive(int(sentinel)) and os.path.exists(lock) else float("inf")

    return check


def must_maintain() -> bool:
    """For a delivery process: whether the tasks of its cluster cannot be relied on."""
    return config.has_pool() or not config.runs_our_tasks()


@receiver(post_spawn)
def _on_worker_start(**kwargs: Any) -> None:
    sentinel = parent_process()
    # A `sync` task inside a worker sends the signal again.
    if sentinel and config.is_delivering_worker() and not _watching.is_set():
        _watching.set()
        if not config.runs_our_tasks():
            logger.warning(
                "`qcluster --name` delivers webhooks, but django-q ignores the settings and "
                "the queue of that cluster. Start it with Q_CLUSTER_NAME=%s instead.",
                config.name(),
            )
        Thread(
            target=_keep_running, args=[sentinel.pid], name="webhooks-watch", daemon=True
        ).start()


def _keep_running(sentinel: int) -> None:
    started: list[subprocess.Popen[bytes]] = []
    while _is_alive(_MAIN_PID) and _is_alive(sentinel):
        for process in [each for each in started if each.poll() is not None]:
            logger.warning("Delivery process %s ended with %s.", process.pid, process.returncode)
            started.remove(process)
        try:
            for lock in _locks():
                started += _start_if_free(lock, sentinel)
        except OSError as error:
            logger.error("Could not start a delivery process: %s", error)
        time.sleep(1)


def _start_if_free(lock: Path, sentinel: int) -> list[subprocess.Popen[bytes]]:
    descriptor = os.open(lock, os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        _lock(descriptor, wait=False)
        env = {
            **os.environ,
            VARIABLE: f"{_MAIN_PID},{sentinel},{lock}",
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        if not config.runs_our_tasks():
            del env["Q_CLUSTER_NAME"]
        command = [*_manage_py(), "webhooks", "--skip-checks", "worker"]
        return [subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, pass_fds=[descriptor])]
    except BlockingIOError:
        return []
    finally:
        os.close(descriptor)


def _manage_py() -> list[str]:
    """The host's own script, which may do more than name the settings."""
    if sys.argv[1:2] != ["qcluster"]:  # Some other program started the cluster.
        return [sys.executable, "-m", "django"]
    return [str(part) for part in get_child_arguments()[: 1 - len(sys.argv)]]


def _lock(descriptor: int, *, wait: bool) -> None:
    import fcntl  # Windows has none, and runs the rest of the app.

    fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


def _locks() -> list[Path]:
    return [Path(gettempdir(), f"{_LOCK_NAME}-{n}") for n in range(config.process_count())]


def _wait_for_processes() -> None:
    if "django_q.cluster" in sys.modules:
        for lock in _locks():
            with suppress(FileNotFoundError), lock.open() as file:
                _lock(file.fileno(), wait=True)
                lock.unlink()


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    # A process that was killed answers until its parent reaps it. Linux can tell.
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][:1] != b"Z"
    return True


# A negative priority runs it at this process's exit, after the sentinel has been joined.
Finalize(None, _wait_for_processes, exitpriority=-1)
