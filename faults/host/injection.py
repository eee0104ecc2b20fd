"""The faults that act inside a process. The soak asks for one by making a file."""

import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from typing import Any

import time_machine

from faults.environment import environment

# In seconds.
LEASE = 15
PAST_THE_LEASE = LEASE + 3
CLOCK_ERRORS = {"clock-ahead": 7200, "clock-behind": -7200}
DOMAIN = "receiver.test"
RESOLVER_DOWN = "resolver-down"

_travels: list[time_machine.travel] = []
_real_getaddrinfo = socket.getaddrinfo


def is_sender() -> bool:
    return "worker" in sys.argv


def before_request() -> None:
    if _take_request("block"):
        time.sleep(PAST_THE_LEASE)
    for name, error in CLOCK_ERRORS.items():
        if _take_request(name):
            _travels.append(time_machine.travel(time.time() + error))
            _travels[-1].start()
    if _travels and _take_request("clock-right"):
        _travels.pop().stop()


def before_query(execute: Callable[..., Any], sql: str, *arguments: Any) -> Any:
    if "INTO django_webhooks_event" in sql.replace('"', "") and _take_request("die-before-event"):
        os.kill(os.getpid(), signal.SIGKILL)
    return execute(sql, *arguments)


def getaddrinfo(host: str, *arguments: Any, **options: Any) -> Any:
    """Knows only the receiver's names, so that no lookup leaves the machine."""
    if host != "127.0.0.1":
        if is_sender() and environment().path(RESOLVER_DOWN).exists():
            environment().log("failed-lookups", host=host)
            raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
        if not host.endswith(f".{DOMAIN}"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    return _real_getaddrinfo("127.0.0.1", *arguments, **options)


def _take_request(name: str) -> bool:
    try:
        environment().request(name, os.getpid()).unlink()
    except FileNotFoundError:
        return False
    return True
