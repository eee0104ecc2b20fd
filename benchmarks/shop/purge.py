"""Purges, as the maintenance schedule would, until it is killed. Both arguments are seconds."""

import sys
import time
from datetime import timedelta

import django
from django.conf import settings


def main(retention: float, pause: float) -> None:
    settings.WEBHOOKS["RETENTION"] = timedelta(seconds=retention)
    django.setup()
    from django_webhooks.retention import purge

    while True:
        purge()
        time.sleep(pause)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
