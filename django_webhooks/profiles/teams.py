"""A Microsoft Teams workflow that starts on a webhook request and posts its Adaptive Card."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext_lazy as _

from django_webhooks.profiles.chat import Chat
from django_webhooks.profiles.chat_text import Line, Span

# Teams takes 28 KB, counted in UTF-16 and with what it adds to the card.
MAX_BYTES = 24_000


@dataclass(frozen=True, kw_only=True)
class Teams(Chat):
    label = "Microsoft Teams"
    description = _("Messages in a channel or chat. Paste the URL of a webhook from Workflows.")
    final_statuses = (413,)

    def payload(self, lines: Sequence[Line]) -> dict[str, Any]:
        card = {
            "type": "AdaptiveCard",
            "version": "1.2",
            # Unlike a TextBlock or a FactSet, a TextRun takes no Markdown.
            "body": [
                {"type": "RichTextBlock", "spacing": "small", "inlines": [*map(_run, line)]}
                for line in lines
            ],
        }
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
        return {"type": "message", "attachments": [attachment]}

    def fits(self, lines: Sequence[Line]) -> bool:
        text = json.dumps(self.payload(lines), ensure_ascii=False)
        return max(len(text.encode()), len(text.encode("utf-16-le"))) <= MAX_BYTES


def _run(span: Span) -> dict[str, Any]:
    # A zero-width space keeps {{DATE(...)}} from being evaluated.
    run: dict[str, Any] = {"type": "TextRun", "text": span.text.replace("{", "{\u200b")}
    if span.is_bold:
        run["weight"] = "bolder"
    if span.is_link:
        run["selectAction"] = {"type": "Action.OpenUrl", "url": span.text}
    return run
