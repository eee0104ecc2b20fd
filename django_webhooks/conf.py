"""The `WEBHOOKS` setting, read on access so that `override_settings` works."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from ipaddress import IPv4Network, IPv6Network, ip_network
from os import fspath
from typing import Any, cast

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string
from requests.auth import AuthBase

from django_webhooks.profiles import Profile, Standard

DEFAULTS: dict[str, Any] = {
    "PROFILES": {"standard": Standard()},
    "ALLOWED_NETWORKS": (),
    "CA_BUNDLE": None,
    "PROXY": None,
    "SOURCE_IPS": (),
    "ENCRYPTION_KEYS": None,
    "TENANTS_FOR_USER": None,
    "CLUSTER": None,
    "PROCESSES": None,
    "KEEP_EVENTS": "tenants",
    "RETENTION": timedelta(days=30),
    "UNDELIVERED_RETENTION": None,
    "SUBSCRIPTIONS_PER_TENANT": 100,
    "PROFILES_FOR_TENANT": None,
    "BASE_URL": None,
    "SEND": True,
    "USER_AGENT": "django-webhooks",
    "PORTAL": {},
    "AUTH": {},
}


def _read(key: str) -> Any:
    return getattr(settings, "WEBHOOKS", {}).get(key, DEFAULTS[key])


class Conf:
    @property
    def profiles(self) -> Mapping[str, Profile]:
        return cast("Mapping[str, Profile]", _read("PROFILES"))

    @property
    def default_profile(self) -> str:
        return next(iter(self.profiles))

    @property
    def allowed_networks(self) -> list[IPv4Network | IPv6Network]:
        return [ip_network(network.strip()) for network in _read("ALLOWED_NETWORKS")]

    @property
    def ca_bundle(self) -> str | None:
        path = _read("CA_BUNDLE")
        return fspath(path) if path else None

    @property
    def proxy(self) -> str | None:
        return _read("PROXY") or None

    @property
    def source_ips(self) -> Sequence[str]:
        return list(_read("SOURCE_IPS"))

    @property
    def encryption_keys(self) -> Sequence[str | bytes]:
        """Newest first: the first one encrypts, and any of them decrypts."""
        keys = _read("ENCRYPTION_KEYS")
        # Web servers run no system checks, and would encrypt with the first character.
        if keys and isinstance(keys, str | bytes):
            raise ImproperlyConfigured("WEBHOOKS['ENCRYPTION_KEYS'] must be a list of keys.")
        return keys or [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]

    @property
    def tenants_for_user(self) -> str | None:
        return cast("str | None", _read("TENANTS_FOR_USER"))

    @property
    def cluster(self) -> str | None:
        return _read("CLUSTER") or None

    @property
    def processes(self) -> int | None:
        return cast("int | None", _read("PROCESSES"))

    @property
    def keep_events(self) -> str:
        return cast("str", _read("KEEP_EVENTS"))

    @property
    def retention(self) -> timedelta:
        return cast("timedelta", _read("RETENTION"))

    @property
    def undelivered_retention(self) -> timedelta | None:
        return cast("timedelta | None", _read("UNDELIVERED_RETENTION"))

    @property
    def subscriptions_per_tenant(self) -> int:
        return cast("int", _read("SUBSCRIPTIONS_PER_TENANT"))

    @property
    def profiles_for_tenant(self) -> str | None:
        return cast("str | None", _read("PROFILES_FOR_TENANT"))

    @property
    def base_url(self) -> str | None:
        """The site's public origin, with no slash at the end."""
        return (_read("BASE_URL") or "").strip().rstrip("/") or None

    @property
    def send(self) -> bool:
        # Web servers run no system checks, and the text "False" from the environment is truthy.
        return _read("SEND") is True

    @property
    def user_agent(self) -> str:
        return cast("str", _read("USER_AGENT")).strip()

    @property
    def portal(self) -> Mapping[str, Any]:
        return cast("Mapping[str, Any]", _read("PORTAL"))

    @property
    def auth_names(self) -> list[str]:
        return list(_read("AUTH"))

    def auth(self, name: str) -> AuthBase:
        if name not in _read("AUTH"):
            raise LookupError(f"{name!r} is not in WEBHOOKS['AUTH'].")
        auth = _read("AUTH")[name]
        return cast("AuthBase", import_string(auth) if isinstance(auth, str) else auth)


conf = Conf()
