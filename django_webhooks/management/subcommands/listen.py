"""Receives webhooks on this machine, verifies them and prints them.

It subscribes itself until you stop it, and makes those deliveries itself: no worker has to run and
no setting has to change. With --secret it only listens, for a subscription made elsewhere.
"""

import shlex
import signal
import time
from argparse import ArgumentTypeError
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import OperationalError, ProgrammingError

from django_webhooks import registry
from django_webhooks.conf import conf
from django_webhooks.encryption import MissingKey
from django_webhooks.listener import Certificate, Listener, ensure_certificate, format_arrival
from django_webhooks.management import temporary
from django_webhooks.models import Secret, Subscription, database
from django_webhooks.subscriptions.profiles import clean_profile

# A subscription made elsewhere needs the same URL and certificate on every run.
FIXED_PORT = 8443
FIXED_CERTIFICATES = "~/.cache/django-webhooks"
# In seconds.
PAUSE = 0.2
PAUSE_AFTER_ERROR = 2.0
STOP_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def add_arguments(parser: CommandParser) -> None:
    add = parser.add_argument
    add("--profile", help="its name; else the default profile")
    add("--tenant", help="its key, such as shop.store:1; else the default tenant")
    add("--events", nargs="+", metavar="TYPE", help="names or patterns; else all")
    add("--fail", type=int, default=0, metavar="N", help="fail the first N requests")
    add("--status", type=int, default=500, help="the status to fail with; else 500")
    add("--stall", type=_seconds, default="0", metavar="SECONDS", help="wait before each answer")
    add("--port", type=int, help=f"else any free one, or {FIXED_PORT} with --secret")
    add("--secret", action="append", help="subscribe to nothing, and verify with this secret")
    add(
        "--certificates",
        default=FIXED_CERTIFICATES,
        metavar="DIRECTORY",
        help=f"where --secret keeps its certificate; else {FIXED_CERTIFICATES}",
    )


def run(command: BaseCommand, *, secret: list[str] | None, **options: Any) -> None:
    if secret and (options["tenant"] or options["events"]):
        raise CommandError("--secret subscribes to nothing, so it takes no --tenant or --events.")
    if secret and not all(map(str.strip, secret)):
        raise CommandError("--secret is empty.")
    try:
        options["profile"] = clean_profile(options["profile"], list(conf.profiles))
        if secret:
            _only_listen(command, secret, options)
        else:
            _subscribe_and_listen(command, options)
    except ValidationError as error:
        raise CommandError(" ".join(error.messages)) from None
    except (OperationalError, ProgrammingError) as error:
        raise CommandError(f"Has `manage.py migrate` run? The database says: {error}") from None
    except (MissingKey, OSError, OverflowError, ValueError) as error:
        raise CommandError(f"Cannot listen: {error}") from None


def _only_listen(command: BaseCommand, secrets: list[str], options: dict[str, Any]) -> None:
    certificate = ensure_certificate(Path(options["certificates"]).expanduser())
    with _listening(command, certificate, secrets, FIXED_PORT, options) as (url, stops):
        _say(command, _how_to_reach(url, certificate.ca_path))
        while not stops:
            time.sleep(PAUSE)


def _subscribe_and_listen(command: BaseCommand, options: dict[str, Any]) -> None:
    secrets: list[str] = []
    with ExitStack() as stack:
        certificate = ensure_certificate(stack.enter_context(TemporaryDirectory()))
        url, stops = stack.enter_context(_listening(command, certificate, secrets, 0, options))
        temporary.remove_abandoned()
        subscription, deliver = stack.enter_context(
            temporary.subscription_to(
                url,
                certificate.ca_path,
                tenant=options["tenant"] and options["tenant"].strip(),
                profile=options["profile"],
                events=" ".join(options["events"] or ["*"]).replace(",", " ").split(),
            )
        )
        _say(command, _how_to_try(subscription))
        while not stops:
            try:
                # The listener holds this same list, so it follows a rotation.
                secrets[:] = _secrets_of(subscription)
                deliver()
                temporary.remove_abandoned(sparing=[subscription.pk])
            except OperationalError as error:  # such as SQLite, locked by a long transaction
                command.stderr.write(f"Waiting for the database: {error}")
                database.connection().close()
                time.sleep(PAUSE_AFTER_ERROR)
            time.sleep(PAUSE)
    _say(command, "Stopped, and deleted the temporary subscription.")


@contextmanager
def _listening(
    command: BaseCommand,
    certificate: Certificate,
    secrets: list[str],
    default_port: int,
    options: dict[str, Any],
) -> Iterator[tuple[str, list[int]]]:
    """Yields the URL, and a list that stays empty until the user asks to stop."""
    port = default_port if options["port"] is None else options["port"]
    listener = Listener(certificate, lambda it: _say(command, format_arrival(it)), port=port)
    with listener, _noting_stop_signals(listener) as stops:
        listener.expect(
            "/",
            conf.profiles[options["profile"]],
            secrets,
            fail_first=options["fail"],
            fail_status=options["status"],
            stall=options["stall"],
        )
        yield listener.url(), stops


def _say(command: BaseCommand, text: str) -> None:
    # A terminal that cannot show an emoji must not fail the delivery.
    encoding = command.stdout.encoding or "utf-8"
    command.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding) + "\n\n")
    command.stdout.flush()


def _seconds(text: str) -> timedelta:
    try:
        return timedelta(seconds=float(text))
    except (ValueError, OverflowError):
        raise ArgumentTypeError(f"give seconds, like 2 or 0.5, not {text!r}") from None


@contextmanager
def _noting_stop_signals(listener: Listener) -> Iterator[list[int]]:
    """Notes signals instead of raising: an interrupted query would break the clean-up."""
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        if not received:
            received.append(number)
            listener.stop_stalling()
        elif number == signal.SIGINT:
            raise KeyboardInterrupt

    before = {number: signal.signal(number, note) for number in STOP_SIGNALS}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _secrets_of(subscription: Subscription) -> list[str]:
    if not Subscription.objects.live().filter(pk=subscription.pk).exists():
        raise CommandError("The temporary subscription was deleted. Start the listener again.")
    profile = subscription.get_profile()
    return [profile.receiver_key(secret.value) for secret in Secret.objects.of(subscription)]


def _how_to_try(subscription: Subscription) -> str:
    key = subscription.tenant.key
    lines = [
        f"Listening at {subscription.editable_url} until Ctrl-C.",
        f"Subscribed {f'the tenant {key}' if key else 'the default tenant'} to "
        f"{', '.join(subscription.events)}, in the profile {subscription.profile}.",
    ]
    names = [type_.name for type_ in registry.carried_by(subscription.profile)]
    if name := next((name for name in names if registry.matches(name, subscription.events)), None):
        words = [
            "python",
            "manage.py",
            "webhooks",
            "send",
            name,
            *(["--tenant", key] if key else []),
        ]
        lines.append(f"In another terminal: {shlex.join(words)}")
    else:
        lines.append("This profile has no event types. Add an EventType to an app's webhooks.py.")
    return "\n".join(lines)


def _how_to_reach(url: str, ca_path: Path) -> str:
    return (
        f"Listening at {url} until Ctrl-C.\n"
        "The sender must trust its certificate and allow loopback. In development settings only:\n"
        f'  WEBHOOKS["CA_BUNDLE"] = {str(ca_path)!r}\n'
        '  WEBHOOKS["ALLOWED_NETWORKS"] = ["127.0.0.1/32"]'
    )
