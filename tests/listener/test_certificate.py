import os
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from django_webhooks.listener import ensure_certificate


def test_the_only_key_stored_is_the_servers_and_it_is_private(tmp_path):
    umask = os.umask(0)
    try:
        certificate = ensure_certificate(tmp_path / "new")
    finally:
        os.umask(umask)
    keys = {f: f.read_text().count("PRIVATE KEY-----") // 2 for f in (tmp_path / "new").iterdir()}
    assert keys == {certificate.ca_path: 0, certificate.server_path: 1}
    assert certificate.server_path.stat().st_mode & 0o777 == 0o600


def test_it_is_kept_until_it_is_about_to_expire(tmp_path):
    first = ensure_certificate(tmp_path).ca_path.read_bytes()
    assert ensure_certificate(tmp_path).ca_path.read_bytes() == first
    with time_machine.travel(datetime.now(UTC) + timedelta(days=89, hours=1)):
        assert ensure_certificate(tmp_path).ca_path.read_bytes() != first


@pytest.mark.parametrize("foreign", [False, True])
def test_a_damaged_or_mismatched_pair_is_replaced(tmp_path, foreign):
    wrong = ensure_certificate(tmp_path / "other").ca_path.read_bytes() if foreign else b"torn"
    ensure_certificate(tmp_path).ca_path.write_bytes(wrong)
    assert ensure_certificate(tmp_path).ca_path.read_bytes() != wrong
