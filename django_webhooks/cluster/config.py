"""Which django-q cluster delivers, and whether this process belongs to it."""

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


def is_dedicated() -> bool:
    """It is not the default cluster, so it runs none of the host's tasks."""
    return conf.cluster not in (None, QConf.PREFIX)


def is_delivering_worker() -> bool:
    # Only a cluster's own workers have a timer: `sync` tasks send `post_spawn` from anywhere.
    return hasattr(current_process(), "timer") and conf.cluster in (None, QConf.CLUSTER_NAME)


def _main() -> dict[str, Any]:
    return getattr(settings, "Q_CLUSTER", {})
