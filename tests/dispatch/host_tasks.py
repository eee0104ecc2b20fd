"""Tasks of the host's own, which share the workers with the dispatcher."""

import time
from multiprocessing import current_process
from pathlib import Path


def spin_until(flag):
    """Keeps the worker, and as much of the interpreter as it can get."""
    Path(f"{flag}.started").touch()
    while not Path(flag).exists():
        sum(range(100_000))


def nothing():
    pass


def break_dispatcher(how):
    loop, _ = vars(current_process())["webhooks"]._running
    loop.dispatcher.look = {"die": lambda: 1 / 0, "stick": lambda: time.sleep(3600)}[how]
