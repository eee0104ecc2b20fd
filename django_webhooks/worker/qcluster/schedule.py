"""The django-q schedule of `tasks.maintain`, which every starting worker makes sure of."""

import logging
import time
from datetime import timedelta
from threading import Thread
from typing import Any

from django.db import connections, router
from django.dispatch import receiver
from django.utils import timezone
from django_q.models import Schedule
from django_q.signals import post_spawn

from django_webhooks.models import PeriodicJob, database
from django_webhooks.worker import rekeying, upkeep
from django_webhooks.worker.qcluster import config

logger = logging.getLogger("django_webhooks")

TASK = "django_webhooks.tasks.maintain"
RETRY_SECONDS = 10


def install() -> None:
    """Keeps the interval of a schedule that is already there."""
    PeriodicJob.objects.named("maintain")
    with database.atomic():
        # django-q's table has no unique column, so workers that start together queue up here.
        PeriodicJob.objects.select_for_update().get(pk="maintain")
        if not _schedules().exists():
            _schedules().create(
                name="django-webhooks",
                func=TASK,
                kwargs=repr({"q_options": {"save": False, "ack_failure": True}}),
                schedule_type=Schedule.MINUTES,
                minutes=upkeep.MINUTES,
                cluster=config.name(),
            )
    _schedules().exclude(cluster=config.name()).update(cluster=config.name())


def skip_missed_runs() -> None:
    """After downtime django-q would replay every run that it missed."""
    now = timezone.now()
    _schedules().filter(next_run__lt=now).update(next_run=now + timedelta(minutes=upkeep.MINUTES))


def _schedules() -> Any:
    return Schedule.objects.using(router.db_for_write(Schedule)).filter(func=TASK)


@receiver(post_spawn)
def on_worker_start(**kwargs: Any) -> None:
    # On a thread, since an error here would crash the worker, and a wait would stall its tasks.
    if config.is_delivering_worker():
        Thread(target=_settle_in, name="webhooks-setup", daemon=True).start()


def _settle_in() -> None:
    while True:
        try:
            install()
            rekeying.rekey_when_safe()
            return
        except Exception:
            logger.exception("Could not set up the maintenance. Trying again shortly.")
        finally:
            connections.close_all()
        time.sleep(RETRY_SECONDS)
