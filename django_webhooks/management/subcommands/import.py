"""Creates subscriptions from a CSV or JSON file: all of them or, if a row is bad, none.

A row that was imported before is compared with its subscription, and changes that only with
--update. So the command is harmless to repeat.
"""

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import transaction
from django.views.decorators.debug import sensitive_variables

from django_webhooks.events import filters
from django_webhooks.management import progress, table_file
from django_webhooks.management.table_file import Row
from django_webhooks.models import database
from django_webhooks.subscriptions import Subscribed, importing, reimporting
from django_webhooks.subscriptions.creating import Draft
from django_webhooks.subscriptions.reimporting import Match

MAX_ERRORS_SHOWN = 50

Show = Callable[[str], object]


def add_arguments(parser: CommandParser) -> None:
    parser.add_argument("file", help="CSV with a header, or a JSON list; - reads standard input")
    parser.add_argument("--dry-run", action="store_true", help="check everything, and save nothing")
    parser.add_argument(
        "--update", action="store_true", help="apply what differs in rows that exist"
    )
    parser.add_argument(
        "--tenant",
        help='the key for rows that name none, such as shop.store:1; "" is the default tenant',
    )
    parser.add_argument("--profile", help="for rows that name none")
    parser.add_argument("--encoding", help="such as cp1252")
    parser.add_argument(
        "--ignore", action="append", default=[], metavar="COLUMN", help="leave this column out"
    )
    parser.add_argument(
        "--new-secrets",
        metavar="FILE",
        help="make secrets for the rows that have none, and write them to this new JSON file",
    )


@dataclass(repr=False)
class Item:
    """A row on its way through the import."""

    row: Row
    draft: Draft
    match: Match | None = None  # If it exists already.
    made: Subscribed | None = None  # If it was given a secret, which its receiver does not have.
    dropped: Sequence[str] = ()


@sensitive_variables()
def run(
    command: BaseCommand, *, dry_run: bool, update: bool, new_secrets: str | None, **options: Any
) -> None:
    rows = _read(options["file"], options["encoding"], options["ignore"])
    show = progress.printer(command, options["verbosity"], f"{{}} of {len(rows):,}")
    items = _check(rows, _defaults(options), show)
    with database.atomic():
        _compare(items)
        differing = [item for item in items if item.match and item.match.differing]
        if update:
            _update(differing)
        created = _create([item for item in items if not item.match], show)
        _hand_over([item for item in items if item.made], new_secrets, dry_run=dry_run)
        transaction.set_rollback(dry_run, database.alias())
    summary = [f"{'Would import' if dry_run else 'Imported'}: {created:,}."]
    if update:
        summary.append(f"{'Would update' if dry_run else 'Updated'}: {len(differing):,}.")
    summary.append(f"Already there: {len(items) - created - len(differing):,}.")
    lines = [_difference(item) for item in differing]
    lines += _filter_warnings(items)[:MAX_ERRORS_SHOWN]
    command.stdout.write("\n".join([*lines, " ".join(summary)]))
    if differing and not update:
        raise CommandError(
            f"Rows that differ from what is stored, and were not applied: {len(differing):,}. "
            "Give --update to apply them."
        )


def _defaults(options: Mapping[str, Any]) -> dict[str, str]:
    defaults = {}
    if options["tenant"] is not None:
        defaults["tenant"] = options["tenant"].strip()
    if options["profile"]:
        defaults["profile"] = options["profile"].strip()
    return defaults


@sensitive_variables()
def _check(rows: Sequence[Row], defaults: Mapping[str, str], show: Show) -> list[Item]:
    items = []
    for number, row in enumerate(rows, 1):
        items.append(Item(row, importing.draft(row.cells, defaults)))
        show(f"Checked {number:,}")
    importing.check_together([item.draft for item in items])
    _refuse_if_any(items)
    return items


def _compare(items: Sequence[Item]) -> None:
    found = importing.find_stored([item.draft for item in items])
    _refuse_if_any(items)
    for item, stored in zip(items, found, strict=True):
        if stored:
            item.match = Match(item.draft, importing.stated(item.row.cells), stored)
    reimporting.compare([item.match for item in items if item.match])


@sensitive_variables()
def _update(items: Sequence[Item]) -> None:
    for item in items:
        assert item.match
        try:
            changed = reimporting.apply(item.match)
        except ValidationError as error:
            for field, causes in error.update_error_dict({}).items():
                item.draft.errors[field] = ValidationError(causes)
            continue
        item.dropped = [*changed.dropped_headers, *changed.dropped_credentials]
        if changed.secret:
            item.made = Subscribed(item.match.stored, changed.secret, created=False)
    _refuse_if_any(items)


@sensitive_variables()
def _create(items: Sequence[Item], show: Show) -> int:
    drafts = [item.draft for item in items]
    try:
        results = importing.create(drafts, lambda count: show(f"Saved {count:,}"))
    except ValidationError:
        _refuse_if_any(items)
        raise
    for item, result in zip(items, results, strict=True):
        if result.secret and not item.draft.secrets:
            item.made = result
    return sum(result.created for result in results)


@sensitive_variables()
def _hand_over(items: Sequence[Item], path: str | None, *, dry_run: bool) -> None:
    """Writes down the secrets that were made for these, or refuses if there is nowhere to."""
    if not path:
        for item in items:
            message = "It is empty. Fill it in, or give --new-secrets to have one made."
            item.draft.errors["secret"] = ValidationError(message)
        _refuse_if_any(items)
    elif not dry_run:
        _write(path, [_secrets(item.row, item.made) for item in items if item.made])


def _difference(item: Item) -> str:
    """Names the columns only, since their values may be credentials."""
    assert item.match
    columns = ", ".join(item.match.differing)
    line = f"{item.row.place} differs from subscription {item.match.stored.pk} in: {columns}."
    if item.dropped:
        line += f" These do not follow the URL to its new host: {', '.join(item.dropped)}."
    return line


def _filter_warnings(items: Sequence[Item]) -> list[str]:
    return [
        f"{item.row.place}, filter: {warning}"
        for item in items
        for warning in filters.warnings(item.draft.subscription)
    ]


def _read(path: str, encoding: str, ignore: Sequence[str]) -> list[Row]:
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            rows = table_file.read(file, encoding, importing.COLUMNS)
    except OSError as error:
        raise CommandError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, LookupError) as error:
        raise CommandError(error) from None
    ignored = set(map(table_file.column_name, ignore))
    rows = [
        Row(place, {k: v for k, v in cells.items() if k not in ignored}) for place, cells in rows
    ]
    if unknown := sorted({name for row in rows for name in row.cells} - {*importing.COLUMNS}):
        named = ", ".join(map(_with_suggestion, unknown[:MAX_ERRORS_SHOWN]))
        raise CommandError(
            f"Unknown columns: {named}. Rename them, or give --ignore for each. "
            f"The columns are: {', '.join(importing.COLUMNS)}."
        )
    if not rows:
        raise CommandError("The file has no rows.")
    if any("tenant" in row.cells for row in rows):
        # A JSON item that leaves it out must not fall to the default tenant.
        return [Row(place, {"tenant": None, **cells}) for place, cells in rows]
    return rows


def _with_suggestion(name: str) -> str:
    close = get_close_matches(name[:60], importing.COLUMNS, 1)
    return f"{name[:60]!r} ({close[0]}?)" if close else repr(name[:60])


def _refuse_if_any(items: Sequence[Item]) -> None:
    lines = [
        f"{item.row.place}, {field}: {' '.join(error.messages)}"
        for item in items
        for field, error in item.draft.errors.items()
    ]
    if lines:
        heading = f"Nothing was imported. Errors: {len(lines):,}."
        raise CommandError("\n  ".join([heading, *lines[:MAX_ERRORS_SHOWN]]))


def _secrets(row: Row, made: Subscribed) -> dict[str, Any]:
    subscription = made.subscription
    return {
        "from": row.place,
        "id": subscription.pk,
        "external_id": subscription.external_id,
        "tenant": subscription.tenant.key,
        "secret": made.secret,
    }


@sensitive_variables()
def _write(path: str, secrets: list[dict[str, Any]]) -> None:
    """Only its owner may read the file, and an earlier run's is never overwritten."""
    try:
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            json.dump(secrets, file, indent=2)
    except OSError as error:
        raise CommandError(
            f"Nothing was imported. Cannot write {path}: {error.strerror}."
        ) from None
