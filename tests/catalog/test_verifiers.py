"""Each verifier is cut out of the rendered page and run by its own language."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from django_webhooks import registry
from django_webhooks.conf import conf
from django_webhooks.profiles import MeuPedido, OpenDelivery, Standard, Typedit
from django_webhooks.subscriptions import rotate_secret
from django_webhooks.worker import deliver_due
from tests.catalog.contracts import BodyOnly, Semicolons
from tests.catalog.pages import Page

PROFILES = {
    "standard": Standard(),
    "typedit": Typedit(brand="Acme"),
    "meupedido": MeuPedido(),
    "svix": Standard(prefix="svix"),
    "ed25519": Standard(signing="ed25519"),
    "open-delivery": OpenDelivery(app_id="44444444-4444-4444-8444-444444444444"),
    "body-only": BodyOnly(),
    "semicolons": Semicolons(),
}
ORDER = {
    "orderId": "3f2b8c1e-5d47-4a96-b0e3-7c19a4d2f685",
    "orderURL": "https://shop.example/orders/1",
    "virtualBrand": "Pão de queijo 🧀 <&> \u2028",
}
# Each reads [body in hex, headers, secret, now] cases, and prints what verify() made of them.
DRIVERS = {
    "python": (
        sys.executable,
        "check.py",
        """
import json, sys
def attempt(body, headers, secret, *now):
    try:
        return verify(bytes.fromhex(body), headers, secret, *now)
    except ValueError:
        return "error"
print(json.dumps([attempt(*case) for case in json.load(sys.stdin)]))
""",
    ),
    "node": (
        "node",
        "check.mjs",
        """
import { readFileSync } from "node:fs";
console.log(JSON.stringify(JSON.parse(readFileSync(0)).map(([body, ...rest]) => {
  try { return verify(Buffer.from(body, "hex"), ...rest); } catch { return "error"; }
})));
""",
    ),
    "php": (
        "php",
        "check.php",
        """
error_reporting(E_ALL);
ini_set('display_errors', '1');
echo json_encode(array_map(function ($case) {
    try { return verify(hex2bin(array_shift($case)), ...$case); }
    catch (InvalidArgumentException) { return 'error'; }
}, json_decode(file_get_contents('php://stdin'), true)));
""",
    ),
}


@pytest.fixture(autouse=True)
def _profiles(configure):
    configure(PROFILES=PROFILES)


@pytest.fixture(params=DRIVERS)
def verdicts(request, tmp_path):
    program, file, driver = DRIVERS[request.param]
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{program} is missing")

    def verdicts(profile, **cases):
        script = tmp_path / file
        script.write_text(Page.of(profile).by_id[f"verifier-{request.param}"] + driver)
        given = json.dumps([[body.hex(), *rest] for body, *rest in cases.values()])
        output = subprocess.check_output([program, script], input=given, text=True, timeout=60)
        return dict(zip(cases, json.loads(output), strict=True))

    return verdicts


@pytest.fixture
def deliver(declare, receiver):
    registry.declarations.clear()
    created = declare("CREATED", profiles=list(PROFILES))

    def deliver():
        created.emit(ORDER)
        assert deliver_due() == 1
        [request] = receiver.wait_for(1)
        return request.body, dict(request.headers), int(request.time)

    return deliver


@pytest.mark.parametrize("profile", PROFILES)
def test_only_the_real_delivery_passes(profile, subscribe, deliver, verdicts):
    secret = subscribe(profile=profile).secret
    body, headers, now = deliver()
    sender = conf.profiles[profile]
    name = sender.signature_header
    results = verdicts(
        profile,
        real=(body, headers, secret),
        shouted=(body, {key.upper(): value for key, value in headers.items()}, secret),
        tampered=(body.replace(b"orders/1", b"orders/2"), headers, secret),
        other_secret=(body, headers, sender.receiver_key(sender.new_secret())),
        truncated=(body, {**headers, name: headers[name][:-4]}, secret),
        garbled=(body, {**headers, name: "t=é,v1=;ts= ,"}, secret),
        unsigned=(body, {}, secret),
        no_secret=(body, headers, ""),
    )
    refused = dict.fromkeys(results, False)
    assert results == {**refused, "real": True, "shouted": True, "no_secret": "error"}
    if sender.signature_scheme.signs:
        replays = verdicts(
            profile,
            soon=(body, headers, secret, now + 200),
            late=(body, headers, secret, now + 400),
            early=(body, headers, secret, now - 400),
        )
        assert replays == {"soon": True, "late": False, "early": False}


@pytest.mark.parametrize("profile", ["standard", "ed25519"])
def test_both_secrets_pass_during_a_rotation(profile, subscribe, deliver, verdicts):
    made = subscribe(profile=profile)
    new = rotate_secret(made.subscription)
    body, headers, _ = deliver()
    results = verdicts(profile, old=(body, headers, made.secret), new=(body, headers, new))
    assert results == {"old": True, "new": True}


@pytest.mark.parametrize("profile", ["standard", "typedit", "meupedido", "ed25519"])
def test_the_printed_request_passes_at_its_time_and_not_today(profile, verdicts):
    page = Page.of(profile)
    request = *page.example_request, page.by_id["example-secret"]
    results = verdicts(profile, then=(*request, int(page.by_id["example-time"])), today=request)
    assert results == {"then": True, "today": False}
