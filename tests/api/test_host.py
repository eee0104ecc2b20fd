import os
import subprocess
import sys
from pathlib import Path

import pytest
from django.db import connection

from django_webhooks import subscriptions
from tests.api.conftest import URL


@pytest.mark.parametrize("package", ["rest_framework.schemas", "drf_spectacular"])
def test_the_api_ignores_the_hosts_defaults_and_adds_no_schema_warning(package):
    # DRF reads its defaults on import, so this takes a process of its own.
    result = subprocess.run(
        [sys.executable, "-m", "tests.api.host"],
        cwd=Path(__file__).parents[2],
        env={
            **os.environ,
            "DJANGO_SETTINGS_MODULE": "tests.api.host.settings",
            "SCHEMA_CLASS": f"{package}.openapi.AutoSchema",
        },
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, "")
    if package == "drf_spectacular":
        assert "/hooks/subscriptions/" in result.stdout
        assert "\n    StatusEnum:" in result.stdout


def test_atomic_requests_holds_no_transaction_open_round_an_operation(api, monkeypatch):
    depths, subscribe = [], subscriptions.prepare_subscribe

    def spy(**options):
        depths.append(len(connection.atomic_blocks))
        return subscribe(**options)

    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    monkeypatch.setattr(subscriptions, "prepare_subscribe", spy)
    assert api.post("subscriptions/", {"url": URL}).status_code == 201
    assert depths == [len(connection.atomic_blocks)]
