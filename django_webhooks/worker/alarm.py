"""Lets the dispatcher sleep until another thread or the database has something for it."""

import selectors
import socket
from contextlib import suppress

_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)  # Windows has no `poll`.


class Alarm:
    def __init__(self) -> None:
        self._bell, self._ear = socket.socketpair()
        self._bell.setblocking(False)

    def ring(self) -> None:
        """From any thread. It ends the current sleep, or else the next."""
        with suppress(OSError):  # It is ringing already, or is closed.
            self._bell.send(b"!")

    def sleep(self, seconds: float, also_for: int | None = None) -> None:
        """It also ends when the socket `also_for` can be read."""
        with _Selector() as selector:
            ear = selector.register(self._ear, selectors.EVENT_READ)
            if also_for is not None:
                selector.register(also_for, selectors.EVENT_READ)
            if any(key is ear for key, _ in selector.select(seconds)):
                self._ear.recv(4096)

    def close(self) -> None:
        self._bell.close()
        self._ear.close()
