"""Each key of `WEBHOOKS`. No message quotes a value: some are credentials."""

import os
import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from difflib import get_close_matches
from inspect import isclass
from ipaddress import ip_address, ip_network
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from django.conf import settings
from django.core.checks import CheckMessage, Error
from django.utils.functional import Promise
from django.utils.module_loading import import_string

from django_webhooks.conf import DEFAULTS, conf
from django_webhooks.profiles import Profile
from django_webhooks.transport.proxy import Proxy
from django_webhooks.transport.resolver import Lookups
from django_webhooks.transport.tls import new_context

MAX_PROFILE_NAME = 50
MAX_AUTH_NAME = 40
MAX_RETENTION = timedelta(days=36_500)


class Rule(NamedTuple):
    id: str
    # A false result or an exception refuses the value.
    accepts: Callable[[Any], object]
    expected: str
    hint: str


def _is_profiles(value: Any) -> bool:
    return bool(value) and all(
        isinstance(profile, Profile) and name == name.strip() and 0 < len(name) <= MAX_PROFILE_NAME
        for name, profile in value.items()
    )


def _list_of(parse: Callable[[str], object]) -> Callable[[Any], bool]:
    return lambda value: (
        isinstance(value, list | tuple | set | frozenset)
        and all(parse(item.strip()) for item in value)
    )


def _or_unset(accepts: Callable[[Any], object]) -> Callable[[Any], object]:
    return lambda value: value in (None, "") or accepts(value)


def _is_keys(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(
        key and isinstance(key, str | bytes) for key in value
    )


def _is_retention(value: Any) -> bool:
    return bool(timedelta(0) <= value <= MAX_RETENTION)


def _is_function_path(path: Any) -> bool:
    return path is None or callable(import_string(path))


def _is_origin(url: Any) -> bool:
    parts = urlsplit(url.strip().rstrip("/"))
    extras = parts.username, parts.path, parts.query, parts.fragment, parts.port == 0
    return parts.scheme in ("http", "https") and bool(parts.hostname) and not any(extras)


def _is_text(value: Any) -> bool:
    return isinstance(value, str | Promise)


PORTAL_KEYS: dict[str, Callable[[Any], object]] = {
    "NAME": _is_text,
    "LOGO": lambda path: isinstance(path, str) and "//" not in path,
    "COLOR": re.compile("#([0-9a-f]{3}){1,2}", re.IGNORECASE).fullmatch,
    "HOME_URL": _is_text,
    "FRAME_ANCESTORS": _list_of(lambda text: text == "'self'" or _is_origin(text)),
}


def _is_portal(value: Any) -> bool:
    return all(key in PORTAL_KEYS and PORTAL_KEYS[key](item) for key, item in value.items())


def _is_auth(value: Any) -> bool:
    return isinstance(value, Mapping) and all(
        0 < len(name) <= MAX_AUTH_NAME and callable(auth := conf.auth(name)) and not isclass(auth)
        for name in value
    )


RULES = {
    "PROFILES": Rule(
        "E003",
        _is_profiles,
        f"a dict of at least one profile, with names of up to {MAX_PROFILE_NAME} characters",
        'Give instances, not classes or paths: {"standard": Standard()}.',
    ),
    "ALLOWED_NETWORKS": Rule(
        "E004",
        _list_of(ip_network),
        "a list of networks in CIDR notation",
        'For example ["10.20.0.0/16"]. Host bits must be zero, and names are not accepted.',
    ),
    "CA_BUNDLE": Rule(
        "E005",
        _or_unset(lambda path: new_context(os.fspath(path))),
        "the path of a readable file of PEM certificates",
        "Leave it out to trust the public authorities.",
    ),
    "PROXY": Rule(
        "E006",
        _or_unset(lambda url: Proxy(url, new_context(None), Lookups())),
        "a URL of the form http[s]://[user:password@]host[:port]",
        "Requests are tunnelled with CONNECT; SOCKS proxies are not supported.",
    ),
    "SOURCE_IPS": Rule(
        "E007",
        _list_of(lambda text: ip_network(text) if "/" in text else ip_address(text)),
        "a list of IP addresses or networks",
        'For example ["203.0.113.7"].',
    ),
    "ENCRYPTION_KEYS": Rule(
        "E008",
        _or_unset(_is_keys),
        "a list of keys, none of them empty",
        "Put the newest first. Leave it out to use SECRET_KEY and its fallbacks.",
    ),
    "TENANTS_FOR_USER": Rule(
        "E009",
        _is_function_path,
        "the dotted path of a function that can be imported",
        'For example "shop.access.stores_of". It takes a user and returns their tenants.',
    ),
    "CLUSTER": Rule(
        "E010",
        _or_unset(lambda name: isinstance(name, str)),
        "the name of a django-q cluster",
        "Leave it out to deliver from every cluster.",
    ),
    "PROCESSES": Rule(
        "E019",
        lambda value: value is None or (type(value) is int and value > 0),
        "None, or a whole number above zero",
        "It is the number of delivery processes that one qcluster runs.",
    ),
    "KEEP_EVENTS": Rule(
        "E020",
        lambda value: value in ("tenants", "all", "wanted"),
        '"tenants", "all" or "wanted"',
        "They keep the events of tenants that have a subscription, those of every tenant, "
        "or only those that a subscription takes.",
    ),
    "RETENTION": Rule(
        "E011",
        _is_retention,
        "a timedelta from zero to 100 years",
        "For example timedelta(days=30).",
    ),
    "UNDELIVERED_RETENTION": Rule(
        "E012",
        lambda value: value is None or _is_retention(value),
        "None, or a timedelta from zero to 100 years",
        "None keeps what never reached its consumer.",
    ),
    "SUBSCRIPTIONS_PER_TENANT": Rule(
        "E013",
        lambda value: type(value) is int and value >= 0,
        "a whole number, zero or more",
        "It limits what a tenant's users can create through the panel and the API.",
    ),
    "PROFILES_FOR_TENANT": Rule(
        "E014",
        _is_function_path,
        "the dotted path of a function that can be imported",
        "It takes a tenant and returns the names of the profiles on offer to it.",
    ),
    "BASE_URL": Rule(
        "E015",
        _or_unset(_is_origin),
        "the site's public origin, with no path",
        'For example "https://shop.example".',
    ),
    "SEND": Rule(
        "E016",
        lambda value: isinstance(value, bool),
        "True or False",
        "An environment variable is text: convert it first.",
    ),
    "USER_AGENT": Rule(
        "E017",
        lambda text: text.strip() and text.isascii() and text.isprintable(),
        "one line of ASCII text",
        'For example "Acme-Webhooks/1.0".',
    ),
    "PORTAL": Rule(
        "E018",
        _is_portal,
        f"a dict with any of {', '.join(PORTAL_KEYS)}",
        'LOGO is a static file or a path on this site, COLOR is like "#0a66c2", and '
        "FRAME_ANCESTORS is a list of origins.",
    ),
    "AUTH": Rule(
        "E060",
        _is_auth,
        f"a dict of requests auth objects, with names of up to {MAX_AUTH_NAME} characters",
        "Give instances or their dotted paths, not classes.",
    ),
}


def check_setting(**kwargs: Any) -> list[CheckMessage]:
    given = getattr(settings, "WEBHOOKS", {})
    if not isinstance(given, Mapping):
        hint = "Leave it out to use the defaults."
        return [Error("WEBHOOKS must be a dict.", hint, id="django_webhooks.E001")]
    errors: list[CheckMessage] = []
    for key in given:
        if key not in DEFAULTS:
            close = get_close_matches(str(key).upper(), DEFAULTS, 1)
            hint = f"Did you mean {close[0]!r}?" if close else f"Use {', '.join(DEFAULTS)}."
            errors.append(Error(f"WEBHOOKS has no key {key!r}.", hint, id="django_webhooks.E002"))
        elif not is_valid(key):
            rule = RULES[key]
            message = f"WEBHOOKS[{key!r}] must be {rule.expected}."
            errors.append(Error(message, rule.hint, id=f"django_webhooks.{rule.id}"))
    return errors


def is_valid(key: str) -> bool:
    """Other checks ask before they read a key, so that one mistake earns one message."""
    given = getattr(settings, "WEBHOOKS", {})
    try:
        return bool(RULES[key].accepts(given.get(key, DEFAULTS[key])))
    except (AttributeError, ImportError, OSError, TypeError, ValueError):
        return False
