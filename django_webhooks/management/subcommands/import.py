"""Creates subscriptions from a CSV or JSON file: all of them or, if a row is bad, none.

A row that was imported before is skipped, so the command is harmless to repeat.
"""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from difflib import get_close_matches
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import transaction
from django.views.decorators.debug import sensitive_variables

from django_webhooks.management import progress, table_file
from django_webhooks.management.table_file import Row
from django_webhooks.models import database
from django_webhooks.subscriptions import Subscribed, importing
from django_webhooks.subscriptions.creating import Draft

MAX_ERRORS_SHOWN = 50


def add_arguments(parser: CommandParser) -> None:
    parser.add_argument("file", help="CSV with a header, or a JSON list; - reads standard input")
    parser.add_argument("--dry-run", action="store_true", help="check everything, and save nothing")
    parser.add_argument("--tenant", help="the key for rows that name none, such as shop.store:1")
    parser.add_argument("--profile", help="for rows that name none")
    parser.add_argument("--encoding", default=table_file.DEFAULT_ENCODING, help="such as cp1252")
    parser.add_argument(
        "--ignore", action="append", default=[], metavar="COLUMN", help="leave this column out"
    )
    parser.add_argument(
        "--new-secrets",
        metavar="FILE",
        help="make secrets for the rows that have none, and write them to this new JSON file",
    )


@sensitive_variables()
def run(command: BaseCommand, *, dry_run: bool, new_secrets: str | None, **options: Any) -> None:
    rows = _read(options["file"], options["encoding"], options["ignore"])
    defaults = {name: options[name].strip() for name in ("tenant", "profile") if options[name]}
    show = progress.printer(command, options["verbosity"], f"{{}} of {len(rows):,}")
    drafts = []
    for number, row in enumerate(rows, 1):
        drafts.append(importing.draft(row.cells, defaults))
        show(f"Checked {number:,}")
    importing.check_together(drafts)
    _refuse_if_any(rows, drafts)
    with database.atomic():
        try:
            results = importing.save(drafts, lambda count: show(f"Saved {count:,}"))
        except ValidationError:
            _refuse_if_any(rows, drafts)
            raise
        made = {i: made for i, made in enumerate(results) if made.secret and not drafts[i].secrets}
        if not new_secrets:
            for index in made:
                message = "It is empty. Fill it in, or give --new-secrets to have one made."
                drafts[index].errors["secret"] = ValidationError(message)
            _refuse_if_any(rows, drafts)
        elif not dry_run:
            _write(new_secrets, [_secrets(rows[index], each) for index, each in made.items()])
        transaction.set_rollback(dry_run, database.alias())
    created = sum(result.created for result in results)
    verb = "Would import" if dry_run else "Imported"
    command.stdout.write(f"{verb}: {created:,}. Already there: {len(rows) - created:,}.")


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


def _refuse_if_any(rows: Sequence[Row], drafts: Sequence[Draft]) -> None:
    lines = [
        f"{row.place}, {field}: {' '.join(error.messages)}"
        for row, draft in zip(rows, drafts, strict=True)
        for field, error in draft.errors.items()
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
