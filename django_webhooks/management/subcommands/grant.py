"""Gives a user a role in one tenant, or takes it away."""

from argparse import BooleanOptionalAction
from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser

from django_webhooks import access
from django_webhooks.models import Tenant
from django_webhooks.tenants import key_of


def add_arguments(parser: CommandParser) -> None:
    parser.add_argument("username", help="what the user logs in with")
    parser.add_argument("--tenant", help="its key, such as shop.store:1; else the default tenant")
    parser.add_argument("--role", choices=access.ROLES, default="manager", type=str.lower)
    parser.add_argument(
        "--staff",
        action=BooleanOptionalAction,
        default=False,
        help="also make the user staff, which opens the admin",
    )
    parser.add_argument("--revoke", action="store_true", help="take the user out of the tenant")


def run(
    command: BaseCommand,
    *,
    username: str,
    tenant: str | None,
    role: str,
    staff: bool,
    revoke: bool,
    **options: Any,
) -> None:
    users: Any = get_user_model()
    try:
        user = users._default_manager.get_by_natural_key(username.strip())
        key = key_of(tenant and tenant.strip())
        if revoke:
            row = Tenant.objects.with_keys(key).get(members=user.pk)
            access.revoke(user, row)
        else:
            row = access.grant(user, key or None, role, staff)
    except users.DoesNotExist:
        raise CommandError(f"No user has the {users.USERNAME_FIELD} {username!r}.") from None
    except Tenant.DoesNotExist:
        raise CommandError(f"{username} is not a member of the tenant {key!r}.") from None
    except ValidationError as error:
        raise CommandError(" ".join(error.messages)) from None
    except ValueError as error:
        raise CommandError(error) from None
    now = "no longer a member" if revoke else f"now {role}"
    command.stdout.write(f"{user.get_username()} is {now} of: {row}.")
