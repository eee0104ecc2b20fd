"""Waits that are bounded, and that end when the run is called off."""

from collections.abc import Callable
from threading import Event
from time import monotonic
from typing import TypeVar

T = TypeVar("T")

called_off = Event()


class CalledOff(Exception):
    pass


class RigError(Exception):
    """The run could not do what it set out to, so it proves nothing."""


def sleep(seconds: float) -> None:
    if called_off.wait(max(seconds, 0)):
        raise CalledOff


def until(found: Callable[[], T | None], what: str, seconds: float = 90, every: float = 0.05) -> T:
    deadline = monotonic() + seconds
    while not (value := found()):
        if monotonic() > deadline:
            raise RigError(f"Waited {seconds:.0f} s for {what}.")
        sleep(every)
    return value
