"""A Slack incoming webhook."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from django.utils.translation import gettext_lazy as _

from django_webhooks.profiles.chat import Chat
from django_webhooks.profiles.chat_text import Line, Span

MAX_CHARACTERS = 3000


@dataclass(frozen=True, kw_only=True)
class Slack(Chat):
    label = "Slack"
    description = _("Messages in a channel. Paste the URL of an incoming webhook.")
    # Prohibited by the workspace, revoked or without its channel, and archived.
    disabling_statuses = (403, 404, 410)

    def payload(self, lines: Sequence[Line]) -> dict[str, Any]:
        # Rich text has no markup: a mention or a style is an element of its own.
        sections = [{"type": "rich_text_section", "elements": [*map(_element, x)]} for x in lines]
        return {
            "text": escape(lines[0][0].text, quote=False),  # for notifications
            "mrkdwn": False,
            "unfurl_links": False,
            "unfurl_media": False,
            "blocks": [{"type": "rich_text", "elements": sections}],
        }

    def fits(self, lines: Sequence[Line]) -> bool:
        return sum(len(span.text) for line in lines for span in line) <= MAX_CHARACTERS


def _element(span: Span) -> dict[str, Any]:
    if span.is_link:
        return {"type": "link", "url": span.text}
    style = {"style": {"bold": True}} if span.is_bold else {}
    return {"type": "text", "text": span.text, **style}
