"""Which django-q cluster delivers, and whether this process belongs to it."""

import os
from multiprocessing import current_process
from typing import Any

from django.conf import settings
from django_q.conf import Conf as QConf

from django_webhooks.conf import conf


def name() -> str | None:
    """Where our tasks go. A main cluster that has a `cluster_name` runs no unnamed schedule."""
    return conf.cluster or _main().get("cluster_name")


def options() -> dict[str, Any] | None:
    """Its part of `Q_CLUSTER`, or None if there is no such cluster."""
    main = _main()
    if conf.cluster in (None, main.get("cluster_name", main.get("name", "default"))):
        return main
    others = main.get("ALT_CLUSTERS") or {}
    return {**main, **(others[conf.cluster] or {})} if conf.cluster in others else None


def process_count() -> int:
    """A shared cluster's workers are counted for the host's tasks, not for delivery."""
    is_dedicated = conf.cluster not in (None, QConf.PREFIX) and runs_our_tasks()
    return conf.processes or int(QConf.WORKERS if is_dedicated else min(QConf.WORKERS, 2))


def runs_our_tasks() -> bool:
    """False under `qcluster --name`, which django-q reads too late to change its queue."""
    return conf.cluster in (None, QConf.CLUSTER_NAME)


def has_pool() -> bool:
    """django-q's processes would share the sockets of Django's pool, since it forks."""
    return any(db.get("OPTIONS", {}).get("pool") for db in settings.DATABASES.values())


def is_delivering_worker() -> bool:
    # Only a cluster's own workers have a timer: `sync` tasks send `post_spawn` from anywhere.
    is_named = runs_our_tasks() or conf.cluster == os.environ.get("Q_CLUSTER_NAME")
    return hasattr(current_process(), "timer") and is_named


def _main() -> dict[str, Any]:
    return getattr(settings, "Q_CLUSTER", {})
