"""Emits an event type's example, or JSON from a file.

It is a real event: every subscription of the tenant that chose the type receives it.
"""

import sys
from difflib import get_close_matches
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import OperationalError, ProgrammingError

from django_webhooks import registry, tenants
from django_webhooks.catalog.schemas import example_data
from django_webhooks.events import drafting, emitting
from django_webhooks.management import json_file
from django_webhooks.models import Delivery, Event, Worker, clock


def add_arguments(parser: CommandParser) -> None:
    parser.add_argument("type", help="the event type's name")
    parser.add_argument("--tenant", help="its key, such as shop.store:1; else the default tenant")
    parser.add_argument("--file", help="the data, as a JSON object; - reads standard input")


def run(command: BaseCommand, *, tenant: str | None, file: str | None, **options: Any) -> None:
    type_ = _declared(options["type"])
    try:
        key = tenants.key_of(tenant and tenant.strip())
        draft = _draft(type_, key, file)
    except OSError as error:
        raise CommandError(f"Cannot read {file}: {error.strerror}.") from None
    except ValueError as error:
        raise CommandError(error) from None
    try:
        [event] = emitting.store([draft])
    except (OperationalError, ProgrammingError) as error:
        raise CommandError(f"Has `manage.py migrate` run? The database says: {error}") from None
    owner = f"the tenant {key}" if key else "the default tenant"
    if not Delivery.objects.filter(event=event.pk).exists():
        command.stdout.write(
            f"Nothing was sent: nobody subscribes to {type_.name} for {owner}.\n"
            "Name another with --tenant, or start `manage.py webhooks listen` first."
        )
    else:
        _report(command, event, owner)


def _declared(name: str) -> registry.Declaration:
    if type_ := registry.find(name):
        return type_
    if not registry.declarations:
        raise CommandError("No event type is declared. Add an EventType to an app's webhooks.py.")
    known = get_close_matches(name, registry.declarations) or sorted(registry.declarations)
    raise CommandError(f"There is no event type {name!r}. Try: {', '.join(known)}.")


def _draft(type_: registry.Declaration, tenant_key: str, path: str | None) -> drafting.Draft:
    if path is None:
        return drafting.draft(type_, tenant_key, example_data(type_), clock.now())
    if path == "-":
        data, compact = json_file.read(sys.stdin.buffer)
    else:
        with open(path, "rb") as file:
            data, compact = json_file.read(file)
    checked = drafting.draft(type_, tenant_key, data, clock.now())
    return checked._replace(payload=compact, size=len(compact.encode()))


def _report(command: BaseCommand, event: Event, owner: str) -> None:
    deliveries = Delivery.objects.filter(event=event).select_related("subscription__endpoint")
    subscriptions = [delivery.subscription for delivery in deliveries]
    count = "1 delivery" if len(subscriptions) == 1 else f"{len(subscriptions)} deliveries"
    command.stdout.write(f"Emitted {event.type} {event.id} for {owner}: {count}.")
    beating = set(Worker.objects.beating().values_list("pk", flat=True))
    unattended = False
    for subscription in subscriptions:
        if not subscription.pushes:
            command.stdout.write(f"  {subscription}: waits to be polled.")
        elif subscription.endpoint.is_stopped:
            command.stdout.write(
                f"  {subscription}: waits, as it is {subscription.endpoint.state}."
            )
        elif subscription.endpoint.worker not in beating:  # A listener delivers by itself.
            unattended = True
    if unattended and not Worker.objects.live().exists():
        warning = "No worker is running, so the event waits. Start `qcluster` or `webhooks worker`."
        command.stderr.write(warning, command.style.WARNING)
