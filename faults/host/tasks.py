"""The host's own django-q tasks. Each logs the worker that runs it."""

import os
import time

from django_q.conf import Conf as QConf

from faults.environment import environment


def finish_at_once() -> None:
    environment().log("tasks", pid=os.getpid())


def exceed_max_rss() -> None:
    finish_at_once()
    b"x" * (QConf.MAX_RSS * 1024)


def overrun() -> None:
    finish_at_once()
    time.sleep(60)
