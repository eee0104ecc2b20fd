"""The faults that must act inside a process, through Django's and django-q's own hooks."""

import os
import signal
import time
from collections.abc import Callable
from multiprocessing import current_process
from multiprocessing.util import Finalize
from threading import current_thread
from typing import Any

import time_machine
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.dispatch import receiver
from django_q.signals import post_spawn

from faults.host.models import Order
from faults.site import current_site

# In seconds. A lease lasts 15.
PAST_THE_LEASE = 18
CLOCK_ERRORS = {"clock-ahead": 7200, "clock-behind": -7200}
# What django-q sets a worker's timer to when it recycles.
RECYCLED = -2

_travels: list[time_machine.travel] = []


def after_save(instance: Order, **_: Any) -> None:
    if instance.under_autocommit and _is_requested("die-after-save"):
        os.kill(os.getpid(), signal.SIGKILL)


@receiver(post_spawn)
def _enlist(**_: Any) -> None:
    current_site().note("workers", pid=os.getpid(), group=os.getpgrp())
    Finalize(None, _note_recycling, exitpriority=1000)


def _note_recycling() -> None:
    if vars(current_process())["timer"].value == RECYCLED:
        current_site().note("recycled", pid=os.getpid(), at=_true_time())


@receiver(connection_created)
def _watch_dispatcher(connection: BaseDatabaseWrapper, **_: Any) -> None:
    if current_thread().name == "webhooks-dispatcher" and not connection.execute_wrappers:
        connection.execute_wrappers.append(_before_query)


def _before_query(execute: Callable[..., Any], *query: Any) -> Any:
    if _is_requested("thread-dies"):
        raise RuntimeError("The soak ends this thread.")
    if _is_requested("thread-sticks"):
        time.sleep(PAST_THE_LEASE)
    for name, error in CLOCK_ERRORS.items():
        if _is_requested(name):
            _travels.append(time_machine.travel(time.time() + error))
            _travels[-1].start()
    if _travels and _is_requested("clock-right"):
        _travels.pop().stop()
    return execute(*query)


def _is_requested(sabotage: str) -> bool:
    try:
        current_site().request(sabotage, os.getpid()).unlink()
    except FileNotFoundError:
        return False
    return True


def _true_time() -> float:
    return time_machine.escape_hatch.time.time() if _travels else time.time()
