import re
from datetime import timedelta
from pathlib import Path

import pytest

from django_webhooks.profiles import InvalidSignature, MeuPedido, SignatureScheme, Standard, Typedit
from tests.support.signed import message, signed
from tests.support.verifiers import verify_meupedido, verify_standard, verify_typedit

NOW = 1_800_000_100
VERIFIERS = {Standard: verify_standard, Typedit: verify_typedit, MeuPedido: verify_meupedido}
GARBAGE = ["", " ", ",", "=", "v1,", "t=,v1=", "t=1", "ã", "\ud800", "\x00", "nan", "²", "9" * 5000]


@pytest.fixture(params=VERIFIERS)
def profile(request):
    return request.param()


@pytest.fixture
def secret(profile):
    return profile.new_secret()


@pytest.mark.parametrize("size", [0, 2046, 2047, 2048, 4094, 100_000])
def test_an_independent_verifier_accepts_only_the_bytes_signed(profile, secret, size):
    verify = VERIFIERS[type(profile)]
    body = ("Pão 🧀".encode() * size)[:size]
    headers = profile.headers(message("a", {}), body, [secret], NOW)
    assert verify(secret, headers, body, now=NOW)
    assert not verify(secret, headers, body + b" ", now=NOW)
    assert not verify(profile.new_secret(), headers, body, now=NOW)
    assert not verify(secret, headers, body, now=NOW + 301)


def test_header_case_and_spaces_round_a_pasted_secret_do_not_matter(profile, secret):
    body, headers = signed(profile, secret)
    shouted = {name.upper(): value for name, value in headers.items()}
    assert profile.verify(body, shouted, f" {secret}\n") is None


def test_another_body_or_secret_does_not_match(profile, secret):
    body, headers = signed(profile, secret)
    with pytest.raises(InvalidSignature, match="does not match"):
        profile.verify(body + b"\xff", headers, secret)
    with pytest.raises(InvalidSignature, match="does not match"):
        profile.verify(body, headers, profile.new_secret())


def test_a_replay_with_a_new_timestamp_does_not_match(profile, secret):
    body, headers = signed(profile, secret, now=NOW)
    moved = {name: value.replace(str(NOW), str(NOW + 900)) for name, value in headers.items()}
    with pytest.raises(InvalidSignature, match="does not match"):
        profile.verify(body, moved, secret, now=NOW + 900)


@pytest.mark.parametrize(("direction", "cause"), [(1, "too old"), (-1, "in the future")])
def test_the_tolerance_is_five_minutes_either_way(profile, secret, direction, cause):
    body, headers = signed(profile, secret, now=NOW)
    profile.verify(body, headers, secret, now=NOW + 300 * direction)
    late = NOW + 301 * direction
    profile.verify(body, headers, secret, now=late, tolerance=timedelta(minutes=6))
    with pytest.raises(InvalidSignature, match=cause):
        profile.verify(body, headers, secret, now=late)


def test_a_missing_or_malformed_header_is_only_an_invalid_signature(profile, secret):
    body, headers = signed(profile, secret)
    for name in headers:
        if not name.lower().endswith(("signature", "timestamp", "webhook-id")):
            continue
        with pytest.raises(InvalidSignature, match=f"{name} header is missing"):
            profile.verify(body, {k: v for k, v in headers.items() if k != name}, secret)
        for garbage in GARBAGE:
            for value in (garbage, f"t={garbage},v1={garbage}"):
                with pytest.raises(InvalidSignature):
                    profile.verify(body, {**headers, name: value}, secret)


def test_a_malformed_secret_is_only_an_invalid_signature(profile, secret):
    body, headers = signed(profile, secret)
    for garbage in [*GARBAGE, None, "whsec_", "whsec_!!!"]:
        with pytest.raises(InvalidSignature):
            profile.verify(body, headers, garbage)


@pytest.mark.parametrize(
    ("profile", "nothing", "empty"),
    # HMAC pads its key with zeros, so a zero byte signs as an empty key would.
    [(Typedit(), "", ""), (MeuPedido(), "", " "), (Standard(), "whsec_AA==", "whsec_")],
)
def test_an_empty_secret_does_not_verify_what_an_empty_key_signed(profile, nothing, empty):
    with pytest.raises(InvalidSignature, match="secret"):
        profile.verify(*signed(profile, nothing), empty)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"header": 'X"; drop'}, "header must match"),
        ({"algorithm": "md5"}, "algorithm must match"),
        ({"signs": "timestamp"}, "signs takes a list"),
        ({"signs": ["id"]}, "needs an id_header"),
        ({"signs": ["timestamp"]}, "needs a timestamp_header"),
        ({"label": "v1,", "separator": ","}, "cannot be part of a label"),
        ({"algorithm": "ed25519"}, "needs encoding='base64'"),
    ],
)
def test_a_scheme_that_could_not_be_verified_is_refused(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        SignatureScheme(**{"header": "X-Signature", "signs": [], **options})


def test_the_manuals_profile_signs_and_verifies():
    manual = (Path(__file__).parents[2] / "docs" / "profiles.md").read_text()
    names = {"__name__": __name__}
    exec(re.search(r"```python\n(from dataclasses.*?)```", manual, re.DOTALL)[1], names)
    shop = names["Shop"]()
    body, headers = signed(shop, "secret")
    shop.verify(body, headers, "secret")
    assert (shop.label, headers["X-Shop-Signature"][:7]) == ("Shop", "sha256=")
    with pytest.raises(InvalidSignature):
        shop.verify(body, headers, "other")
