"""Moves this process's clock on. The database's own clock stays where it is."""

from datetime import timedelta

import time_machine

from django_webhooks.models import clock


def later(**delta):
    return time_machine.travel(clock.now() + timedelta(**delta))
