import os
import socket
from typing import Any

from django.apps import AppConfig

from faults.environment import environment
from faults.host import injection


class HostConfig(AppConfig):
    name = "faults.host"

    def ready(self) -> None:
        from django_q.signals import post_spawn  # It needs the models.

        vars(socket)["getaddrinfo"] = injection.getaddrinfo
        post_spawn.connect(_log_task_worker)
        if injection.is_sender():
            environment().log("senders", pid=os.getpid())


def _log_task_worker(**_: Any) -> None:
    environment().log("task-workers", pid=os.getpid())
