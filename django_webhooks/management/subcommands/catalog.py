"""Writes a profile's page for integrators, as one self-contained HTML file."""

import re
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser

from django_webhooks.catalog.page import LANGUAGES, language_for, render_page
from django_webhooks.conf import conf
from django_webhooks.encoding import InvalidEventData
from django_webhooks.subscriptions.profiles import clean_profile

# It is printed inside shell commands that readers copy.
ORIGIN = re.compile(r"https?://[\w.:\[\]-]+", re.IGNORECASE)


def add_arguments(parser: CommandParser) -> None:
    parser.add_argument("--profile", help="its name; else the default profile")
    parser.add_argument("--language", help=f"{' or '.join(LANGUAGES)}; else LANGUAGE_CODE")
    parser.add_argument("--origin", default="", help="of the polling URLs; else BASE_URL")
    parser.add_argument("-o", "--output", type=Path, help="the file; else standard output")


def run(
    command: BaseCommand,
    *,
    profile: str | None,
    language: str | None,
    origin: str,
    output: Path | None,
    **options: Any,
) -> None:
    chosen = language_for(language or settings.LANGUAGE_CODE)
    if language and not chosen:
        known = " and ".join(LANGUAGES)
        raise CommandError(f"There is no page in {language!r}: only {known}, with USE_I18N on.")
    origin = origin.strip().rstrip("/")
    if origin and not ORIGIN.fullmatch(origin):
        raise CommandError("--origin takes a scheme and a host alone, like https://example.com.")
    try:
        html = render_page(
            clean_profile(profile, list(conf.profiles)), chosen or "en", origin=origin
        )
    except ValidationError as error:
        raise CommandError(" ".join(error.messages)) from None
    except InvalidEventData as error:
        raise CommandError(error) from None
    if output is None:
        # Right whatever encoding the shell redirects in.
        command.stdout.write(html.encode("ascii", "xmlcharrefreplace").decode())
        return
    try:
        output.write_text(html, encoding="utf-8")
    except OSError as error:
        raise CommandError(f"Cannot write {output}: {error.strerror}.") from None
    command.stdout.write(f"Wrote {output}.")
