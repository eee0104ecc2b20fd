"""Hands work to django-q."""

import logging
from collections.abc import Sequence
from typing import Any

from django.dispatch import receiver
from django_q.conf import Conf as QConf
from django_q.tasks import async_task

from django_webhooks import signals
from django_webhooks.worker import upkeep
from django_webhooks.worker.qcluster import config

logger = logging.getLogger("django_webhooks")


def slice_seconds() -> float:
    """How long a task may work: well inside django-q's timeout, and no burden on the host's."""
    return min(upkeep.SLICE, QConf.TIMEOUT / 4) if QConf.TIMEOUT else upkeep.SLICE


def enqueue(task: str, *ids: int) -> None:
    """Asks a worker to run a function of `django_webhooks.tasks`.

    The work itself is in our tables, where the maintenance schedule finds it, so a broker that is
    down or loses the task only makes it late.
    """
    try:
        async_task(
            f"django_webhooks.tasks.{task}",
            *ids,
            q_options={"save": False, "ack_failure": True, "cluster": config.name()},
        )
    except Exception:
        logger.exception("Could not hand the task %s to django-q.", task)


@receiver(signals.task_requested)
def _enqueue_requested(task: str, ids: Sequence[int], **kwargs: Any) -> None:
    enqueue(task, *ids)


@receiver(signals.deliveries_queued)
def _deliver_if_sync(**kwargs: Any) -> None:
    """In django-q's `sync` mode no worker runs, so the process that emits also delivers."""
    if QConf.SYNC:
        enqueue("deliver_due")
