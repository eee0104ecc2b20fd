"""The real soak, at its smallest."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from django.db import connection

from faults.servers.postgres import find_programs
from faults.servers.process import ROOT, python

pytestmark = [
    pytest.mark.skipif(
        connection.vendor != "postgresql", reason="It brings its own database, so once is enough."
    ),
    pytest.mark.skipif(
        not (find_programs() and shutil.which("redis-server")), reason="It needs both servers."
    ),
]


@pytest.fixture
def start_soak():
    """Starts one, and requires that it leaves no folder and no process behind."""
    runs = []

    def start(*arguments):
        command = python("faults", "--rounds=0", *arguments)
        env = {**os.environ, "TMPDIR": folder}
        runs.append(subprocess.Popen(command, cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True))
        return runs[-1]

    # Not `tmp_path`, which PostgreSQL's user could not enter.
    with TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield start
        for run in runs:
            run.terminate()
            run.wait(60)
        assert os.listdir(folder) == []
        assert processes_with(f"TMPDIR={folder}") == []


def processes_with(variable):
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if variable.encode() in environment.read_bytes():
                found.append(environment.parent.name)
    return found


def test_a_planted_loss_fails_the_run_and_nothing_else_does(start_soak):
    run = start_soak("--plant-loss", "--events=60", "--seconds=2")
    output, _ = run.communicate(timeout=300)
    [order] = re.findall(r"deleted the delivery of order (\S+)", output)
    assert run.returncode == 1
    assert re.findall("BREACH.*", output) == ["BREACH, lost: 1"]
    assert f"order {order} to subscription" in output


def test_an_interrupted_run_cleans_up_and_does_not_pass(start_soak):
    run = start_soak("--events=1000", "--seconds=100")
    assert any("emitting" in line for line in run.stdout)
    run.send_signal(signal.SIGINT)
    output, _ = run.communicate(timeout=60)
    assert run.returncode == 2
    assert "PASSED" not in output
