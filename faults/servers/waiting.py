"""Waits that are bounded, and that end when the run is cancelled."""

from collections.abc import Callable
from threading import Event
from time import monotonic
from typing import TypeVar

T = TypeVar("T")

cancelled = Event()


class Cancelled(Exception):
    pass


class SetupError(Exception):
    """The run could not do what it set out to, so it proves nothing."""


def sleep(seconds: float) -> None:
    if cancelled.wait(max(seconds, 0)):
        raise Cancelled


def until(found: Callable[[], T | None], what: str, seconds: float = 90, every: float = 0.05) -> T:
    deadline = monotonic() + seconds
    while not (value := found()):
        if monotonic() > deadline:
            raise SetupError(f"Waited {seconds:.0f} s for {what}.")
        sleep(every)
    return value
