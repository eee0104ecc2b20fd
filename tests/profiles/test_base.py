import dataclasses
import os
import subprocess
import sys
from datetime import timedelta

import pytest
from django.utils import translation

from django_webhooks.profiles import MeuPedido, OpenDelivery, Standard, Typedit, Verdict
from tests.support.signed import signed

SECOND = timedelta(seconds=1)


def test_contracts_and_receiving_import_without_settings_or_the_app():
    code = (
        "import sys, django_webhooks.receiving, django_webhooks.listener\n"
        "from django_webhooks.profiles import Typedit\n"
        "Typedit(brand='Acme')\n"
        "from django.conf import settings\n"
        "assert not settings.configured and 'django_webhooks.models' not in sys.modules"
    )
    env = {key: value for key, value in os.environ.items() if key != "DJANGO_SETTINGS_MODULE"}
    subprocess.run([sys.executable, "-c", code], env=env, check=True)


def test_a_profile_is_a_frozen_value():
    profile = Typedit(retry_delays=[SECOND])
    assert {profile} == {Typedit(retry_delays=(SECOND,))}
    with pytest.raises(dataclasses.FrozenInstanceError):
        profile.timeout = SECOND


def test_a_profile_has_a_translated_label_that_a_host_can_replace():
    with translation.override("pt-br"):
        assert str(MeuPedido().label) == "Eventos de pedidos"
        assert "ponto de venda" in str(MeuPedido(label="PDV").description)
    assert MeuPedido(label="PDV").label == "PDV"


@pytest.mark.parametrize("profile", [Standard(), Standard(signing="ed25519"), Typedit()])
def test_a_pasted_secret_loses_its_blanks_and_byte_order_mark(profile):
    secret = profile.new_secret()
    assert profile.clean_secret(f"\ufeff {secret}\r\n") == secret


@pytest.mark.parametrize(
    ("profile", "secret", "complaint"),
    [
        (Typedit(), "private", "12 to 512"),
        (Typedit(), "private" * 100, "12 to 512"),
        (Typedit(), "private\nprivate", "printable"),
        (Standard(), "whsec_private!private", "whsec_<base64>"),
        (Standard(), Standard(signing="ed25519").new_secret(), "whsec_<base64>"),
        (Standard(signing="ed25519"), Standard().new_secret(), "whsk_<base64>"),
    ],
    ids=["short", "long", "two lines", "no base64", "key for hmac", "secret for ed25519"],
)
def test_a_secret_of_the_wrong_form_is_refused_without_quoting_it(profile, secret, complaint):
    with pytest.raises(ValueError, match=complaint) as caught:
        profile.clean_secret(secret)
    assert secret not in str(caught.value)


def test_no_delays_mean_one_attempt():
    assert Standard(retry_delays=[]).max_attempts == 1
    assert Standard(retry_delays=[]).judge(1, 500, "", 0) == Verdict(None)


def test_a_delivery_past_a_shortened_schedule_is_exhausted():
    assert Typedit(retry_delays=[SECOND]).judge(5, 500, "", 0).retry_in is None


@pytest.mark.parametrize(
    ("contract", "options", "complaint"),
    [
        (Standard, {"timeout": 5}, "timeout must be a timedelta"),
        (Standard, {"timeout": timedelta(0)}, "timeout must be more than zero"),
        (Standard, {"retry_delays": SECOND}, "retry_delays must be a list"),
        (Standard, {"retry_delays": [SECOND, 5]}, r"retry_delays\[1\] must be a timedelta"),
        (Standard, {"retry_delays": [-SECOND]}, "zero or more"),
        (Standard, {"disable_after": 5}, "disable_after must be a timedelta"),
        (Standard, {"disable_after_failures": 0}, "at least 1"),
        (Standard, {"disable_after_failures": True}, "an integer or None"),
        (Standard, {"warn_after": None}, "warn_after must be a timedelta"),
        (Standard, {"prefix": "a b"}, "header names"),
        (Standard, {"signing": "rsa"}, "'hmac' or 'ed25519'"),
        (OpenDelivery, {"app_id": "shop"}, "app_id must be a UUID"),
        (Typedit, {"secret_overlap": SECOND}, "read one signature"),
        (MeuPedido, {"secret_overlap": SECOND}, "read one signature"),
        (Typedit, {"brand": "Acme\r\nX"}, "header names"),
        (MeuPedido, {"brand": ""}, "header names"),
    ],
)
def test_a_bad_option_is_refused_at_once(contract, options, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        contract(**options)


@pytest.mark.parametrize("profile", [Standard(), Typedit(brand="Acme"), MeuPedido(brand="Acme")])
def test_a_profile_describes_what_it_sends(profile):
    event_type, data = profile.test_event()
    profile.check_type(event_type)
    profile.check(event_type, data)
    _, headers = signed(profile, profile.new_secret())
    assert profile.header_names == tuple(headers)
    assert {"Content-Type", profile.signature_header} < set(headers)
    assert profile.new_secret() != profile.new_secret()
