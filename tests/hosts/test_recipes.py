"""The manual's recipes, run as printed in projects of the real packages."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from tests.support.receiver import Receiver

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run_site(tmp_path, ca, ca_path, require_package):
    """Runs a site's story, and returns the verified events that arrived at each path."""

    def run_site(name):
        require_package(name)
        section = (ROOT / "docs/recipes.md").read_text().split(f"\n## {name.title()}\n")[1]
        (tmp_path / "recipe").mkdir()
        (tmp_path / "recipe/webhooks.py").write_text(
            re.search(r"python\n(.*?)```", section, re.S)[1]
        )
        with Receiver(ca) as receiver:
            site = subprocess.run(
                [sys.executable, "-m", f"tests.hosts.{name}_site", receiver.url("/"), ca_path],
                cwd=tmp_path,
                env={**os.environ, "PYTHONPATH": str(ROOT)},
                capture_output=True,
                text=True,
            )
            assert site.returncode == 0, site.stderr
            secrets, arrived = json.loads((tmp_path / "secrets.json").read_text()), {}
            for request in receiver.requests:
                path = request.path.strip("/")
                event = Webhook(secrets[path]).verify(request.body, dict(request.headers))
                arrived.setdefault(path, []).append((event["type"], event["data"]))
            return arrived

    return run_site


def test_wagtail_tells_of_pages_that_go_live_and_leave(run_site):
    events = run_site("wagtail")["site"]
    assert [(type_, data["title"]) for type_, data in events] == [
        ("page.published", "Market day"),
        ("page.unpublished", "Market day"),
        ("page.published", "Scheduled"),
        ("page.unpublished", "Scheduled"),
    ]
    assert (events[0][1]["type"], events[0][1]["url"]) == (
        "articlepage",
        "http://localhost/market/",
    )


def test_oscar_gives_each_partner_its_own_lines(run_site):
    arrived = run_site("oscar")
    for partner, title, quantity in (("bakery", "Bread", 2), ("dairy", "Cheese", 1)):
        lines = [{"partner_sku": title.upper(), "title": title, "quantity": quantity}]
        assert arrived[partner] == [
            (type_, {"number": "100042", "status": status, "lines": lines, "changes": changes})
            for type_, status, changes in (
                ("order.placed", "Pending", {}),
                ("order.status_changed", "Paid", {"status": {"old": "Pending", "new": "Paid"}}),
                ("order.status_changed", "Sent", {"status": {"old": "Paid", "new": "Sent"}}),
            )
        ]
