import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from django.db import connection

from tests.support.cluster import ROOT, Cluster
from tests.support.waiting import eventually


@pytest.fixture
def start_server(tmp_path):
    """Runs the command that `command(port)` gives, and returns the port once it listens."""

    def start_server(command):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        process = subprocess.Popen(command(port), cwd=tmp_path)
        stack.callback(process.wait)
        stack.callback(process.kill)

        def listens():
            assert process.poll() is None, "The server exited"
            with socket.socket() as sock:
                return sock.connect_ex(("127.0.0.1", port)) == 0

        eventually(listens)
        return port

    with ExitStack() as stack:
        yield start_server


@pytest.fixture
def host(tmp_path, receiver):
    """Makes a `manage.py` of a project with other settings. Call it to run a command."""

    def host(**overrides):
        env = Cluster(tmp_path, overrides=overrides).env

        def manage(*arguments, fails=False):
            done = subprocess.run(
                [sys.executable, "-m", "django", *arguments],
                cwd=ROOT,
                env=env,
                capture_output=True,
                text=True,
                timeout=180,
            )
            assert bool(done.returncode) == fails, done.stdout + done.stderr
            return done.stdout + done.stderr

        def play(scenario, *arguments):
            code = f"from tests.deployment.scenarios import *; {scenario}(*{arguments!r})"
            return manage("shell", "--no-imports", "-c", code)

        manage.play = play
        return manage

    return host


@pytest.fixture
def new_database(tmp_path):
    """Settings of an empty SQLite file. What uses them would only repeat itself elsewhere."""
    if connection.vendor != "sqlite":
        pytest.skip("Runs with the SQLite tests")
    return lambda name: {**connection.settings_dict, "NAME": str(tmp_path / f"{name}.sqlite3")}
