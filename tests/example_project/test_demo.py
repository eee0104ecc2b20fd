import re
import signal
import socket
import subprocess
import sys

import pytest
import requests
from django.conf import settings
from django.db import connection

from example_project.demo.processes import DemoFailed, choose_port
from tests.support.waiting import eventually


def processes():
    """The parent and group of each live process."""
    table = subprocess.check_output(["ps", "-A", "-o", "ppid=,pgid=,stat="], text=True)
    rows = [line.split() for line in table.splitlines()]
    return [(int(parent), int(group)) for parent, group, state in rows if state[0] != "Z"]


@pytest.mark.skipif(connection.vendor != "sqlite", reason="The demo always runs on SQLite.")
def test_the_demo_delivers_serves_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [sys.executable, "-m", "example_project.demo", "--port", "0"]
    output = ""
    with subprocess.Popen(
        command, cwd=settings.BASE_DIR.parent, stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            for line in demo.stdout:
                output += line
                if "Ctrl-C" in line:
                    break
            assert re.findall(r"POST (\S+) -> (\d+), verified", output) == [
                ("/newsroom", "200"),
                ("/restaurant", "500"),
                ("/restaurant", "200"),
            ]
            with requests.Session() as browser:
                browser.trust_env = False
                admin = browser.get(re.search(r"Admin +(\S+)", output)[1], timeout=60)
                link, _, token = re.search(r"Portal +(\S+)", output)[1].partition("#")
                assert token
                assert browser.get(link, timeout=60).status_code == 200
            assert 'lang="pt-br"' in admin.text
            groups = {group for parent, group in processes() if parent == demo.pid}
        finally:
            demo.send_signal(signal.SIGTERM)

    assert demo.returncode == 0
    assert len(groups) == 2
    eventually(lambda: not groups & {group for _, group in processes()})
    assert not list(tmp_path.glob("django-webhooks-demo-*"))


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(DemoFailed, match=f"port {port}"):
            choose_port(port)
