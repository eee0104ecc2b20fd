"""Whether a django-q cluster will deliver, and run the maintenance."""

from collections.abc import Iterator
from typing import Any

from django.core import checks

from django_webhooks.checks.setting import is_valid
from django_webhooks.conf import conf
from django_webhooks.worker.qcluster import config


@checks.register("webhooks")
def check_cluster(**kwargs: Any) -> list[checks.CheckMessage]:
    return list(_cluster_problems())


def _cluster_problems() -> Iterator[checks.CheckMessage]:
    if config.has_pool():
        yield checks.Warning(
            "django-q forks after Django's connection pool has opened, so its tasks may never "
            "run and qcluster may not stop. Webhooks are delivered all the same.",
            "Turn 'pool' off in the settings that qcluster runs with, or run "
            "manage.py webhooks worker instead.",
            id="django_webhooks.W024",
        )
    if not is_valid("CLUSTER"):
        return
    options = config.options()
    if options is None:
        yield checks.Error(
            f"WEBHOOKS['CLUSTER'] is {conf.cluster!r}, but Q_CLUSTER has no cluster of that name, "
            "so nothing would deliver.",
            f"Add {conf.cluster!r} to Q_CLUSTER['ALT_CLUSTERS'], and start it with "
            f"Q_CLUSTER_NAME={conf.cluster} manage.py qcluster.",
            id="django_webhooks.E021",
        )
    elif not options.get("scheduler", True):
        yield checks.Warning(
            "The cluster that delivers has its scheduler off, so nothing is purged and no email "
            "is tried again.",
            "Set 'scheduler' to True for that cluster.",
            id="django_webhooks.W022",
        )


@checks.register("webhooks", deploy=True)
def check_production(**kwargs: Any) -> list[checks.CheckMessage]:
    options = config.options() if is_valid("CLUSTER") else None
    if not options or not options.get("sync"):
        return []
    return [
        checks.Warning(
            "Q_CLUSTER['sync'] is on: deliveries are sent inside the request that emits them, and "
            "a retry waits for the next event.",
            "Turn it off and run manage.py qcluster.",
            id="django_webhooks.W023",
        )
    ]
