"""What the profiles for chat services share: no secret, a pace, and a message that fits."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from string import Formatter
from typing import Any, ClassVar

from django.conf import settings
from django.utils import translation
from django.utils.functional import Promise

from django_webhooks.encoding import encode
from django_webhooks.profiles.base import ZERO, Message, Profile, Verdict
from django_webhooks.profiles.chat_text import CUT, Line, Template, lines_of
from django_webhooks.profiles.envelope import Schema
from django_webhooks.profiles.retry_after import MAX_PAUSE, requested_wait

MIN_PAUSE = timedelta(seconds=1)


@dataclass(frozen=True, kw_only=True)
class Chat(Profile):
    messages: Mapping[str, Template] = field(default_factory=dict, compare=False, repr=False)
    timeout: timedelta = timedelta(seconds=15)
    retry_delays: Sequence[timedelta] = tuple(
        timedelta(seconds=seconds) for seconds in (5, 30, 120, 600, 1800, 7200)
    )
    disable_after: timedelta | None = timedelta(days=5)

    polling = False
    has_secret = False
    rate_limit = 1
    final_statuses: ClassVar[tuple[int, ...]] = (400,)  # The same message would fail again.
    disabling_statuses: ClassVar[tuple[int, ...]] = (404, 410)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, template in self.messages.items():
            if isinstance(template, str):
                list(Formatter().parse(template))  # Raises ValueError for a stray brace.
            elif not callable(template) and not isinstance(template, Promise):
                raise TypeError(f"messages[{name!r}] must be a format string or a function.")

    @abstractmethod
    def payload(self, lines: Sequence[Line]) -> dict[str, Any]:
        """Return the service's JSON for these lines, in which all text stays text."""

    @abstractmethod
    def fits(self, lines: Sequence[Line]) -> bool:
        """Say whether the service takes a message of this size."""

    def lines(self, message: Message) -> list[Line]:
        """Return the message as its readers see it."""
        with translation.override(settings.LANGUAGE_CODE):
            kept = lines = lines_of(message, self.messages.get(message.type))
        while len(kept) > 1 and not self.fits(lines):
            kept = kept[:-1]
            lines = [*kept, CUT]
        return lines

    def body(self, message: Message, now: int) -> bytes:
        return encode(self.payload(self.lines(message))).encode()

    def body_schema(self, event_type: str, data: Schema) -> Schema:
        return {"type": "object"}  # The service defines it.

    def judge(self, failures: int, status: int | None, retry_after: str, now: float) -> Verdict:
        wait = super().judge(failures, status, retry_after, now).retry_in
        asked = max(requested_wait(retry_after, now), MIN_PAUSE) if status == 429 else ZERO
        return Verdict(
            None if wait is None or status in self.final_statuses else max(wait, asked),
            pause=min(asked, MAX_PAUSE),
            disable=status in self.disabling_statuses,
        )
