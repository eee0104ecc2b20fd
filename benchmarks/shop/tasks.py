"""Host tasks that never end. Each makes a file when it starts."""

import ctypes
import os
from pathlib import Path


def compute(started: Path) -> None:
    """With a brief system call now and then, which is the worst case for other threads."""
    started.touch()
    while True:
        sum(range(4000))
        os.stat(".")


def hold_interpreter_lock(started: Path) -> None:
    """As a C extension does. Unlike `CDLL`, `PyDLL` keeps the lock during a call."""
    started.touch()
    while True:
        ctypes.PyDLL(None).sleep(10)
