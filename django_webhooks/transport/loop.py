"""The event loop: runs libcurl's transfers, and the generators that wait for them."""

import heapq
import os
import selectors
import socket
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from itertools import count
from time import monotonic
from typing import Any, TypeVar

import pycurl

MAX_IDLE = 1024  # Connections. Each takes about 100 KB.

T = TypeVar("T")

# Yields a handle, and is sent libcurl's error number once the transfer has ended. Or yields a
# future and a time, and goes on at whichever comes first.
Steps = Generator[pycurl.Curl | tuple[Future[Any], float], int, T]

_EVENTS = {
    pycurl.POLL_IN: selectors.EVENT_READ,
    pycurl.POLL_OUT: selectors.EVENT_WRITE,
    pycurl.POLL_INOUT: selectors.EVENT_READ | selectors.EVENT_WRITE,
}


class Loop:
    """One thread drives it. Other threads may use `submit` and `wake` only."""

    def __init__(self) -> None:
        # Most file descriptors are left to requests in flight and to the database.
        self._max_idle = min(MAX_IDLE, os.sysconf("SC_OPEN_MAX") // 4)
        self._selector = selectors.DefaultSelector()
        self._events: dict[int, int] = {}
        self._idle: set[int] = set()
        self._inodes: dict[int, int] = {}
        self._multi = pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch)
        self._transfers: dict[pycurl.Curl, Steps[None]] = {}
        self._cutoffs: dict[pycurl.Curl, float] = {}
        self._waiting: dict[int, Steps[None]] = {}
        self._timers: list[tuple[float, int]] = []
        self._tickets = count()
        self._calls: deque[Callable[[], None]] = deque()
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._wake_writer.setblocking(False)
        self._selector.register(self._wake_reader, selectors.EVENT_READ)

    def run(self, steps: Steps[None], code: int | None = None) -> None:
        """Runs `steps` up to its next wait."""
        try:
            awaited = steps.send(code)  # type: ignore[arg-type]
        except StopIteration:
            return
        if isinstance(awaited, tuple):
            future, until = awaited
            ticket = next(self._tickets)
            self._waiting[ticket] = steps
            heapq.heappush(self._timers, (until, ticket))
            future.add_done_callback(lambda _: self._call_soon(partial(self._resume, ticket)))
        else:
            self._transfers[awaited] = steps
            self._multi.add_handle(awaited)

    def cut_off(self, handle: pycurl.Curl, seconds: float) -> None:
        """Ends a transfer early. `seconds` must be the same each time, to keep these in order."""
        self._cutoffs[handle] = monotonic() + seconds

    def on_new_socket(self, descriptor: int) -> None:
        """Every handle must call this: the descriptor may have been that of a closed socket."""
        self._unwatch(descriptor)
        self._inodes[descriptor] = os.fstat(descriptor).st_ino

    def submit(self, steps: Steps[T]) -> Future[T]:
        future: Future[T] = Future()

        def report() -> Steps[None]:
            try:
                future.set_result((yield from steps))
            except Exception as error:
                future.set_exception(error)

        self._call_soon(lambda: self.run(report()))
        return future

    def _call_soon(self, function: Callable[[], None]) -> None:
        self._calls.append(function)
        self.wake()

    def wake(self) -> None:
        with suppress(OSError):  # Already awake, or closed.
            self._wake_writer.send(b"\0")

    def turn(self, until: float) -> None:
        """Waits for something to do, until that time at most, and does it."""
        multi = self._multi
        # libcurl counts busy connections too, so hanging requests would evict the idle ones.
        multi.setopt(pycurl.M_MAXCONNECTS, self._max_idle + len(self._transfers))
        if self._timers:
            until = min(until, self._timers[0][0])
        if self._cutoffs:
            until = min(until, next(iter(self._cutoffs.values())))
        seconds, milliseconds = until - monotonic(), multi.timeout()
        if milliseconds >= 0:
            seconds = min(seconds, milliseconds / 1000)
        ready = [key.fd for key, _ in self._selector.select(seconds)]
        for descriptor in self._idle.intersection(ready):
            self._shut_down(descriptor)
        for descriptor in ready:
            if descriptor == self._wake_reader.fileno():
                self._wake_reader.recv(65536)
            else:
                multi.socket_action(descriptor, 0)
        multi.socket_action(pycurl.SOCKET_TIMEOUT, 0)

        _, succeeded, failed = multi.info_read()
        for handle in succeeded:
            self._finish(handle, 0)
        for handle, code, _ in failed:
            self._finish(handle, code)
        now = monotonic()
        while self._cutoffs and next(iter(self._cutoffs.values())) <= now:
            self._finish(next(iter(self._cutoffs)), pycurl.E_OPERATION_TIMEDOUT)
        while self._calls:
            self._calls.popleft()()
        while self._timers and self._timers[0][0] <= now:
            self._resume(heapq.heappop(self._timers)[1])

    def close(self) -> None:
        for handle in self._transfers:
            self._multi.remove_handle(handle)
        for steps in [*self._transfers.values(), *self._waiting.values()]:
            steps.close()
        self._transfers.clear()
        self._waiting.clear()
        self._multi.close()
        self._selector.close()
        self._wake_reader.close()
        self._wake_writer.close()

    def _finish(self, handle: pycurl.Curl, code: int) -> None:
        self._multi.remove_handle(handle)
        self._cutoffs.pop(handle, None)
        self.run(self._transfers.pop(handle), code)

    def _resume(self, ticket: int) -> None:
        if steps := self._waiting.pop(ticket, None):
            self.run(steps, 0)

    def _watch(self, what: int, descriptor: int, multi: object, data: object) -> None:
        # An idle connection stays watched. If libcurl closes it, the kernel stops the watch.
        if what == pycurl.POLL_REMOVE:
            self._idle.add(descriptor)
        else:
            self._idle.discard(descriptor)
        events = _EVENTS.get(what, selectors.EVENT_READ)
        if events != self._events.get(descriptor):
            self._unwatch(descriptor)
            self._selector.register(descriptor, events)
            self._events[descriptor] = events

    def _unwatch(self, descriptor: int) -> None:
        if self._events.pop(descriptor, None):
            self._selector.unregister(descriptor)

    def _shut_down(self, descriptor: int) -> None:
        """Bytes that arrive on an idle connection would pass for the next request's response."""
        self._unwatch(descriptor)
        with suppress(OSError):
            if os.fstat(descriptor).st_ino == self._inodes.get(descriptor):
                with socket.socket(fileno=os.dup(descriptor)) as sock:
                    sock.shutdown(socket.SHUT_RDWR)
