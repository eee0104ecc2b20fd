"""The host's own django-q tasks."""

import os
import time

from faults.site import current_site


def chore() -> None:
    time.sleep(0.01)


def overrun() -> None:
    current_site().note("overruns", pid=os.getpid())
    time.sleep(60)
