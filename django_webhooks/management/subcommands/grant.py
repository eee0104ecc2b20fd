"""Lets a user manage a tenant's webhooks, in the panel and the API."""

from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser

from django_webhooks import access
from django_webhooks.models import Tenant


def add_arguments(parser: CommandParser) -> None:
    parser.add_argument("username", help="what the user logs in with")
    parser.add_argument("--tenant", help="its key, such as shop.store:1; else the default tenant")
    parser.add_argument("--role", choices=access.ROLES, default="manager", type=str.lower)


def run(
    command: BaseCommand, *, username: str, tenant: str | None, role: str, **options: Any
) -> None:
    users: Any = get_user_model()
    try:
        user = users._default_manager.get_by_natural_key(username.strip())
        access.grant(user, tenant and tenant.strip(), role)
    except users.DoesNotExist:
        raise CommandError(f"No user has the {users.USERNAME_FIELD} {username!r}.") from None
    except ValidationError as error:
        raise CommandError(" ".join(error.messages)) from None
    except ValueError as error:
        raise CommandError(error) from None
    names = ", ".join(map(str, Tenant.objects.filter(members=user.pk).order_by("pk")))
    command.stdout.write(f"{user.get_username()} is now {role} of: {names}.")
