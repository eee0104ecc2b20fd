"""The README's code runs as printed, and the manual's links lead somewhere."""

import os
import re
import shlex
import signal
import subprocess
import sysconfig
from contextlib import closing, suppress
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from tests.support.receiver import Receiver
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# .ci/check-wheel names an environment that has only the built wheel.
SCRIPTS = os.environ.get("README_SCRIPTS") or sysconfig.get_path("scripts")
# Commands that keep their terminal, and what each prints once it is up.
READY = {"listen": "Listening at", "qcluster": " running."}
VISIT = """
from django.contrib.auth.models import User
from django.test import Client

client = Client(SERVER_NAME="localhost")
client.force_login(User.objects.create_superuser("operator"))
for path in (
    "/admin/django_webhooks/subscription/2/change/",
    "/portal/deliveries/",
    "/webhooks/deliveries/",
    "/webhooks/schema/",
    "/docs/webhooks/standard/",
):
    page = client.get(path).text
    assert "order.shipped" in page or "Order shipped" in page, path
"""


class Reader:
    """Does what each block says, in an empty directory."""

    def __init__(self, directory):
        self.directory = directory
        self._running = []
        self._env = {"PATH": SCRIPTS, "PYTHONUNBUFFERED": "1"}

    def follow(self, language, code):
        if language == "sh":
            for line in code.splitlines():
                self.run(*shlex.split(line))
        elif (place := code.splitlines()[0].removeprefix("# ")).endswith(".py"):
            self.append(place, code)
        else:
            self.run(*shlex.split(place), "--command", code)

    def append(self, path, code):
        with (self.directory / path).open("a") as file:
            file.write(f"\n{code}")

    def run(self, *command):
        name = command[-1] if command[-1] in READY else "commands"
        with (self.directory / f"{name}.log").open("a") as log:
            process = subprocess.Popen(
                command,
                cwd=self.directory,
                env=self._env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        if name in READY:
            self._running.append(process)
            eventually(lambda: READY[name] in self.log(name) or process.poll() is not None, 90)
            assert process.poll() is None, self.log(name)
        else:
            assert process.wait() == 0, self.log(name)

    def log(self, name):
        return (self.directory / f"{name}.log").read_text()

    def close(self):
        for process in self._running:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def blocks_under(heading):
    section = README.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return BLOCK.findall(section)


def test_a_new_project_gets_verified_deliveries_by_following_the_readme(tmp_path, ca, ca_path):
    with closing(Reader(tmp_path)) as reader, Receiver(ca) as partner:
        for block in blocks_under("A first verified delivery"):
            reader.follow(*block)
        eventually(lambda: '"data":{"id":42,"total":"19.90"}' in reader.log("listen"), 90)
        assert "POST / -> 200, verified" in reader.log("listen")

        # The only departure from the text: the public receiver is played by a local one.
        local = {"ALLOWED_NETWORKS": ["127.0.0.1/32"], "CA_BUNDLE": ca_path}
        reader.append("mysite/settings.py", f"WEBHOOKS = {local}\n")
        for language, code in blocks_under("From a model to a real subscriber"):
            reader.follow(language, re.sub(r"https://[^\"]+", partner.url(), code))
        [request] = eventually(lambda: partner.requests, 90)
        [secret] = re.findall(r"whsec_\S+", reader.log("commands"))
        event = Webhook(secret).verify(request.body, dict(request.headers))
        assert (event["type"], event["data"]) == ("order.shipped", {"id": 1, "total": "19.90"})
        eventually(lambda: "order.shipped" in reader.log("listen"), 90)

        for block in blocks_under("The portal, the API and polling"):
            reader.follow(*block)
        reader.run("python", "manage.py", "shell", "--command", VISIT)
        assert "Warning" not in reader.log("commands")


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def relative_links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_every_relative_link_resolves(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in relative_links(page) if not resolves(link)] == []


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES} <= set(relative_links(README))
