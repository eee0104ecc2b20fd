"""Purges, as the maintenance schedule would, until it is killed."""

import sys
from datetime import timedelta

import django
from django.conf import settings


def main(retention: timedelta) -> None:
    settings.WEBHOOKS["RETENTION"] = retention
    django.setup()
    from django_webhooks.retention import purge

    while True:
        purge()


if __name__ == "__main__":
    main(timedelta(days=float(sys.argv[1])))
