import threading
from ipaddress import ip_network

import pytest
from django.core.exceptions import ValidationError
from hypothesis import given, settings
from hypothesis import strategies as st
from urllib3.util import parse_url

from django_webhooks.transport import Target, urls
from django_webhooks.transport.urls import clean_url, mask_url, origin
from tests.transport.conftest import LOOPBACK, PATIENT

ALLOWED = [*LOOPBACK, ip_network("::1")]


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("\ufeff HTTPS://Shop.Example/Hook?A=b#top \u00a0\n", "https://shop.example/Hook?A=b"),
        ("https://shop.example.:443", "https://shop.example/"),
        ("https://shop.example:08443?a=1", "https://shop.example:8443/?a=1"),
        ("https://Padaria-São-João.example/", "https://xn--padaria-so-joo-yhbe.example/"),
        ("https://straße.example/", "https://xn--strae-oqa.example/"),
        ("https://legacy_cms/", "https://legacy_cms/"),
        ("https://shop.example/pão/%2f/5%?q=é", "https://shop.example/p%C3%A3o/%2f/5%25?q=%C3%A9"),
        ("https://user:p%40ss@shop.example/", "https://user:p%40ss@shop.example/"),
        ("https://user:p@ss@shop.example/", "https://user:p%40ss@shop.example/"),
        ("https://user:p[s]s@shop.example/", "https://user:p%5Bs%5Ds@shop.example/"),
        ("https://[0:0::1]:8443/", "https://[::1]:8443/"),
        ("https://[::ffff:127.0.0.1]/", "https://127.0.0.1/"),
    ],
)
def test_a_url_is_taken_as_people_paste_it(typed, clean):
    assert clean_url(typed, ALLOWED) == clean


@pytest.mark.parametrize(
    ("typed", "code"),
    [
        ("", "scheme"),
        ("shop.example/hook", "scheme"),
        ("http://user:hunter2@shop.example/", "scheme"),
        ("https:///hook", "host"),
        ("https://shop..example/", "host"),
        ("https://shop%2eexample/", "host"),
        ("https://" + "a" * 64 + ".example/", "host"),
        ("https://0x7f.1/", "host"),
        ("https://2130706433/", "host"),
        ("https://0177.0.0.1/", "host"),
        ("https://[fe80::1%25eth0]/", "host"),
        ("https://[::1/", "host"),
        ("https://shop.example\\@127.0.0.1/", "characters"),
        ("https://shop.example/a b", "characters"),
        ("https://shop.example/a\r\nb", "characters"),
        ("https://shop.example/\ud800", "characters"),
        ("https://shop.example:0/", "port"),
        ("https://shop.example:65536/", "port"),
        ("https://user:hunter2/@shop.example/", "port"),
        ("https://***@shop.example/", "masked"),
        ("https://shop.example/" + "a" * 2048, "too_long"),
        ("https://shop.example/" + "ã" * 400, "too_long"),
        ("https://127.0.0.1/", "forbidden_address"),
        ("https://\uff11\uff12\uff17\u30020.0.1/", "forbidden_address"),
        ("https://[::1]/", "forbidden_address"),
        ("https://user:hunter2@shop.example/", "forbidden_address"),
    ],
    ids=lambda value: ascii(value[:40]),
)
def test_a_bad_url_is_refused_with_its_cause_and_no_secret(typed, code):
    with pytest.raises(ValidationError) as caught:
        clean_url(typed, ())
    assert caught.value.code == code
    assert "hunter2" not in str(caught.value)
    assert "127.0.0.1" not in str(caught.value)


def test_saving_does_not_wait_for_a_hanging_resolver(dns, monkeypatch):
    monkeypatch.setattr(urls, "LOOKUP_SECONDS", 0.05)
    release = threading.Event()
    dns["shop.example"] = lambda: release.wait(PATIENT) and ["127.0.0.1"]
    assert clean_url("https://shop.example/", ()) == "https://shop.example/"
    release.set()


@pytest.mark.parametrize(
    ("url", "masked"),
    [
        ("https://user:pw@shop.example/a", "https://***@shop.example/a"),
        ("https://token@shop.example/", "https://***@shop.example/"),
        ("https://shop.example/@me?to=a@b", "https://shop.example/@me?to=a@b"),
        ("https://shop.example/a//b@c", "https://shop.example/a//b@c"),
    ],
)
def test_masking_hides_user_and_password_and_nothing_else(url, masked):
    assert mask_url(url) == masked


def test_the_origin_is_scheme_host_and_port():
    assert origin("https://u:p@shop.example:8443/a?b") == "https://shop.example:8443"
    assert origin("https://[::1]/") == "https://[::1]"


PIECES = st.sampled_from([*"ab1.:/?#@[]%\\ ã℀_-", "::1", "0x", "127.0.0.1", "shop.example", "%2f"])


def test_whatever_is_accepted_is_stable_and_read_alike_by_urllib3():
    accepted = []

    @settings(derandomize=True, deadline=None, database=None, max_examples=300)
    @given(st.lists(PIECES, max_size=7).map("".join))
    def check(rest):
        try:
            url = clean_url("https://" + rest, ALLOWED)
        except ValidationError:
            return
        accepted.append(url)
        target, parsed = Target(url), parse_url(url)
        assert clean_url(url, ALLOWED) == url
        assert (target.host, target.port) == (parsed.host.strip("[]"), parsed.port or 443)

    check()
    assert len(accepted) > 20
