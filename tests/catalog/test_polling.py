import json
import os
import shutil
import subprocess

import pytest

from django_webhooks import subscribe
from django_webhooks.catalog.schemas import EVENT_ID
from tests.catalog.pages import Page


def test_the_printed_commands_fetch_and_acknowledge_an_event(live_server, ping):
    if not shutil.which("curl"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("curl is missing")
    made = subscribe(mode="POLLING")
    event = ping.emit({})
    printed = Page.of("standard", origin=live_server.url).by_id
    env = {"PATH": os.environ["PATH"], "CLIENT_ID": made.client_id}

    def run(command, **variables):
        return subprocess.check_output(command, shell=True, env=env | variables, timeout=60)

    answer = run(printed["polling-token"], CLIENT_SECRET=made.client_secret)
    env["TOKEN"] = json.loads(answer)["access_token"]
    assert [found["id"] for found in json.loads(run(printed["polling-poll"]))] == [str(event.id)]
    run(printed["polling-acknowledge"].replace(EVENT_ID, str(event.id)))
    assert run(printed["polling-poll"]) == b""
