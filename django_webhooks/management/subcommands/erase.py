"""Erases a tenant for good, with its subscriptions, secrets, events and history."""

from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from django_webhooks import retention
from django_webhooks.management.progress import printer
from django_webhooks.models import Tenant


def add_arguments(parser: CommandParser) -> None:
    parser.add_argument("tenant", help='its exact key, such as shop.store:1; "" is the default one')
    parser.add_argument("--noinput", "--no-input", action="store_false", dest="interactive")


def run(
    command: BaseCommand, *, tenant: str, interactive: bool, verbosity: int, **options: Any
) -> None:
    # A key may itself have spaces round it, so the exact one goes first.
    found = Tenant.objects.with_keys(tenant).first()
    if found is None and tenant.strip():
        found = Tenant.objects.with_keys(tenant.strip()).first()
    if found is None:
        raise CommandError(f"No tenant has the key {tenant!r}. Letter case counts.")
    if interactive and not _confirmed(found):
        raise CommandError("Nothing was erased. Answer yes, or pass --noinput.")
    erased = retention.erase_tenant(found, progress=printer(command, verbosity, "So far {}"))
    command.stdout.write(f"Erased {erased}.")


def _confirmed(tenant: Tenant) -> bool:
    question = (
        f"Erase {str(tenant)!r} and its {tenant.subscriptions.count()} subscription(s), with all "
        "that is still undelivered? This cannot be undone. Type yes: "
    )
    try:
        return input(question).strip().lower() == "yes"
    except EOFError:
        return False
