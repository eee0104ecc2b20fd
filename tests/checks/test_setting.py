import re
from datetime import timedelta
from pathlib import Path

import pytest
from django.core.checks import run_checks
from requests.auth import HTTPBasicAuth

import django_webhooks
from django_webhooks.checks.setting import RULES
from django_webhooks.conf import DEFAULTS
from django_webhooks.profiles import Standard


def test_every_key_has_a_rule():
    assert RULES.keys() == DEFAULTS.keys()


def test_every_key_and_id_is_documented():
    package = Path(django_webhooks.__file__).parent
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    files = [*package.glob("checks/*.py"), *package.glob("admin/*.py")]
    source = "".join(path.read_text() for path in files)

    assert set(re.findall(r"\b[EW]0\d\d\b", page)) == set(re.findall(r"\b[EW]0\d\d\b", source))
    assert all(f"`{key}`" in page for key in DEFAULTS)


def test_good_values_are_quiet(found, configure, ca_path):
    configure(
        ALLOWED_NETWORKS=(" 10.0.0.0/8 ", "fd00::/8"),
        CA_BUNDLE=Path(ca_path),
        PROXY="http://user:password@proxy.example:3128",
        SOURCE_IPS=["203.0.113.7", "198.51.100.0/24"],
        ENCRYPTION_KEYS=["new", b"old"],
        TENANTS_FOR_USER="django_webhooks.tenants.key_of",
        CLUSTER="default",
        RETENTION=timedelta(0),
        UNDELIVERED_RETENTION=timedelta(days=90),
        SUBSCRIPTIONS_PER_TENANT=0,
        PROCESSES=4,
        AUTH={"partner": HTTPBasicAuth("user", "password")},
        BASE_URL=" https://shop.example:8443/ ",
        USER_AGENT="Acme-Webhooks/1.0 (+https://shop.example)",
        PORTAL={"NAME": "Acme", "COLOR": "#0A66C2", "FRAME_ANCESTORS": ["'self'", "https://a.b"]},
    )
    assert found(include_deployment_checks=True) == []


@pytest.mark.parametrize(
    ("key", "value", "id_"),
    [
        ("PROFILE", {}, "E002"),
        ("PROFILES", {}, "E003"),
        ("PROFILES", {"standard": Standard}, "E003"),
        ("PROFILES", [Standard()], "E003"),
        ("PROFILES", {"x" * 51: Standard()}, "E003"),
        ("ALLOWED_NETWORKS", "10.0.0.0/8", "E004"),
        ("ALLOWED_NETWORKS", ["10.0.0.1/8"], "E004"),
        ("ALLOWED_NETWORKS", None, "E004"),
        ("CA_BUNDLE", "/no/such/file.pem", "E005"),
        ("CA_BUNDLE", __file__, "E005"),
        ("CA_BUNDLE", False, "E005"),
        ("PROXY", "socks5://proxy.example", "E006"),
        ("PROXY", {"https": "http://proxy.example"}, "E006"),
        ("SOURCE_IPS", "203.0.113.7", "E007"),
        ("SOURCE_IPS", ["egress.example"], "E007"),
        ("ENCRYPTION_KEYS", "one-key", "E008"),
        ("ENCRYPTION_KEYS", [None], "E008"),
        ("TENANTS_FOR_USER", "no.such.function", "E009"),
        ("TENANTS_FOR_USER", len, "E009"),
        ("CLUSTER", ["webhooks"], "E010"),
        ("KEEP_EVENTS", "ALL", "E020"),
        ("KEEP_EVENTS", True, "E020"),
        ("RETENTION", 30, "E011"),
        ("RETENTION", timedelta(days=-1), "E011"),
        ("RETENTION", timedelta.max, "E011"),
        ("UNDELIVERED_RETENTION", "90", "E012"),
        ("SUBSCRIPTIONS_PER_TENANT", "10", "E013"),
        ("PROFILES_FOR_TENANT", "no.such.function", "E014"),
        ("BASE_URL", "shop.example", "E015"),
        ("BASE_URL", "https://shop.example/app", "E015"),
        ("SEND", "False", "E016"),
        ("USER_AGENT", "Acme\r\nX-Other: 1", "E017"),
        ("USER_AGENT", " ", "E017"),
        ("PORTAL", {"COLOUR": "#fff"}, "E018"),
        ("PORTAL", {"COLOR": "red; background: url(x)"}, "E018"),
        ("PORTAL", {"LOGO": "https://cdn.example/logo.svg"}, "E018"),
        ("PORTAL", {"FRAME_ANCESTORS": "https://app.example"}, "E018"),
        ("PORTAL", {"FRAME_ANCESTORS": ["*"]}, "E018"),
        ("PROCESSES", 0, "E019"),
        ("AUTH", {"partner": HTTPBasicAuth}, "E060"),
        ("AUTH", {"partner": "no.such.auth"}, "E060"),
    ],
)
def test_one_mistake_earns_one_message(db, found, configure, key, value, id_):
    configure(**{key: value})
    assert found(databases=["default"], include_deployment_checks=True) == [id_]


def test_the_setting_must_be_a_dict(found, settings):
    settings.WEBHOOKS = ["PROXY"]
    assert found() == ["E001"]


def test_messages_suggest_a_key_and_quote_no_value(configure):
    configure(proxy="http://hush", PROXY="socks5://user:hush@proxy.example", ENCRYPTION_KEYS="hush")

    text = "\n".join(map(str, run_checks(tags=["webhooks"], databases=[])))

    assert "Did you mean 'PROXY'?" in text
    assert text.count("HINT") == 3
    assert "hush" not in text
