"""Finds events by the words of their subjects, at no cost to `emit`.

Upkeep gathers each tenant's events into blocks. A block deals its events out to seven lanes, and
has a Bloom filter for each: a word picks eight of the block's bytes, and sets the lane's bit in
them. ANDing the bytes of the words that someone typed leaves the lanes that may have them all.
Only those events are read, and the ones that upkeep has not reached yet.
"""

import re
import struct
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache
from hashlib import blake2b
from time import monotonic
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import BooleanField, F, IntegerField, QuerySet, Value
from django.db.models.expressions import RawSQL
from django.db.models.functions import Replace
from django.db.models.lookups import Contains

from django_webhooks.models import Event, PeriodicJob, WordBlock, clock, database

# These four and `words_of` are the stored format: with others, every block must be made again.
BLOCK_BYTES = 768
BYTES_FOR_A_WORD = 8
# SQLite reads a byte as a character, so the eighth bit stays clear.
LANES = 7
ID_BYTES = 16

# A block is full at either. Then about one lane in ten thousand wrongly claims a word.
MAX_WORDS = 252
MAX_EVENTS = 70
BATCH = 2000
# Of a longer search, the other words are checked only against the events that are read.
MAX_WORDS_LOOKED_UP = 6

# The passes over the events, and how far each stays behind. An event's id is from before its
# commit, so the later ones pick up what a long transaction kept from the first.
FIRST_PASS = "words"
PASSES = {
    FIRST_PASS: timedelta(minutes=1),
    "words again": timedelta(minutes=15),
    "words once more": timedelta(days=1),
}

_BYTE_SQL = {
    "postgresql": "get_byte(bits, {0} - 1)",
    "mysql": "ASCII(SUBSTRING(bits, {0}, 1))",
    "sqlite": "unicode(substr(bits, {0}, 1))",
}
# Chinese and Japanese have no spaces, so each character is a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
# Marks that Unicode does not take off their letters.
_PLAIN_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "\N{LATIN SMALL LETTER DOTLESS I}": "i"}
_TO_PLAIN = str.maketrans(_PLAIN_LETTERS)


class Entry(NamedTuple):
    id: UUID
    tenant_id: int
    subject_key: str


def words_of(subject_key: str) -> set[str]:
    plain = subject_key if subject_key.isascii() else subject_key.translate(_TO_PLAIN)
    return set(_WORD.findall(plain))


def find(
    events: QuerySet[Event], words: set[str], tenant_ids: Collection[int] | None, limit: int
) -> list[UUID]:
    """The ids of the newest of `events` whose subjects have all these words."""
    ids = events.values_list("pk", flat=True)
    newest = ids.order_by("-pk").first()
    oldest = ids.order_by("pk").first()
    if not words or newest is None:
        return []
    longest = sorted(words, key=len, reverse=True)[:MAX_WORDS_LOOKED_UP]
    covered = PeriodicJob.objects.filter(pk=FIRST_PASS).values_list("cursor", flat=True).first()
    recent = events.filter(pk__gt=covered) if covered else events
    found = _scan(_with_letters(recent, longest), words, limit)
    blocks = WordBlock.objects.filter(first__lte=newest, last__gte=oldest)
    if tenant_ids is not None:
        blocks = blocks.filter(tenant__in=tenant_ids)
    for bound, candidates in _candidates(blocks, longest):
        if sum(id_ > bound for id_ in found) >= limit:
            break
        listed = events.filter(pk__in=database.listed(candidates)).order_by()
        found |= _having(words, listed.values_list("pk", "subject_key"))
    return sorted(found, reverse=True)[:limit]


def catch_up(seconds: float) -> bool:
    """Adds the events that are not in a block yet. Says whether more remain."""
    deadline = monotonic() + seconds
    now = clock.now()
    # All of them first: a later pass has nothing to do before the time at which it was made.
    for name, lag in PASSES.items():
        start = UUID(int=0) if name == FIRST_PASS else clock.first_id_at(now - lag)
        PeriodicJob.objects.get_or_create(name=name, defaults={"cursor": start})
    for name, lag in PASSES.items():
        while _advance(name, clock.first_id_at(now - lag)):
            if monotonic() >= deadline:
                return True
    return False


@contextmanager
def forgetting(event_ids: Collection[UUID]) -> Iterator[None]:
    """For a block of code that deletes these events. No trace of their words outlasts it."""
    with database.atomic():
        gone = _entries(Event.objects.filter(pk__in=database.listed(event_ids)))
        yield
        if not gone:
            return
        _lock()
        gone_ids = {entry.id for entry in gone}
        stale = {pk: ids for pk, ids in _overlapping(gone) if not gone_ids.isdisjoint(ids)}
        others = {id_ for ids in stale.values() for id_ in ids} - gone_ids
        WordBlock.objects.filter(pk__in=database.listed(stale)).delete()
        left = _entries(Event.objects.filter(pk__in=database.listed(others)))
        blocks = _pack(left, {})
        for block in blocks:
            block.is_open = False
        WordBlock.objects.bulk_create(blocks, batch_size=500)


def _lock() -> None:
    """Whoever writes blocks holds this, so none is made of an event that was just deleted."""
    PeriodicJob.objects.select_for_update().get_or_create(
        name=FIRST_PASS, defaults={"cursor": UUID(int=0)}
    )


def _advance(name: str, until: UUID) -> bool:
    """One batch of one pass. Says whether it has more to do."""
    with database.atomic():
        _lock()
        job = PeriodicJob.objects.get(name=name)
        ahead = Event.objects.filter(pk__gt=job.cursor, pk__lt=until).order_by("pk")
        rows = list(ahead.values_list("pk", "tenant_id", "subject_key")[:BATCH])
        if not rows:
            return False
        entries = [Entry(*row) for row in rows if row[2]]
        known = {id_ for _, ids in _overlapping(entries) for id_ in ids}
        _add([entry for entry in entries if entry.id not in known])
        job.cursor = rows[-1][0]
        job.save()
    return len(rows) == BATCH


def _add(entries: Sequence[Entry]) -> None:
    # Some databases would compare a bare boolean column in a way that its index cannot serve.
    old = WordBlock.objects.filter(is_open__in=[True], tenant__in=_tenant_ids(entries))
    open_blocks = {block.tenant_id: block for block in old}
    pks = [block.pk for block in open_blocks.values()]
    WordBlock.objects.filter(pk__in=database.listed(pks)).delete()
    blocks = _pack(entries, open_blocks)
    for block in blocks:
        block.pk = None
    WordBlock.objects.bulk_create(blocks, batch_size=500)


def _pack(entries: Iterable[Entry], open_blocks: dict[int, WordBlock]) -> list[WordBlock]:
    """Those open blocks, filled further, and as many new ones as it takes."""
    blocks = list(open_blocks.values())
    for entry in entries:
        block = open_blocks.get(entry.tenant_id)
        if block is None or not block.is_open:
            block = WordBlock(
                tenant_id=entry.tenant_id,
                first=entry.id,
                last=entry.id,
                event_ids=b"",
                bits=bytes(BLOCK_BYTES),
                word_count=0,
            )
            open_blocks[entry.tenant_id] = block
            blocks.append(block)
        _put(entry, block)
    return blocks


def _put(entry: Entry, block: WordBlock) -> None:
    place = len(block.event_ids) // ID_BYTES
    lane = 1 << place % LANES
    words = words_of(entry.subject_key)
    bits = bytearray(block.bits)
    for word in words:
        for position in _positions(word):
            bits[position] |= lane
    block.bits = bytes(bits)
    block.event_ids = bytes(block.event_ids) + entry.id.bytes
    block.first = min(block.first, entry.id)
    block.last = max(block.last, entry.id)
    block.word_count += len(words)
    block.is_open = block.word_count < MAX_WORDS and place + 1 < MAX_EVENTS


@lru_cache(maxsize=4096)
def _positions(word: str) -> tuple[int, ...]:
    digest = blake2b(word.encode(), digest_size=2 * BYTES_FOR_A_WORD).digest()
    return tuple(n % BLOCK_BYTES for n in struct.unpack(f">{BYTES_FOR_A_WORD}H", digest))


def _entries(events: QuerySet[Event]) -> list[Entry]:
    rows = events.order_by("pk").values_list("pk", "tenant_id", "subject_key")
    return [Entry(id_, tenant_id, key) for id_, tenant_id, key in rows if key]


def _tenant_ids(entries: Iterable[Entry]) -> set[int]:
    return {entry.tenant_id for entry in entries}


def _overlapping(entries: Sequence[Entry]) -> Iterator[tuple[int, list[UUID]]]:
    """The key and the events of each block that may hold one of these, which are in order."""
    if entries:
        blocks = WordBlock.objects.filter(
            tenant__in=_tenant_ids(entries), last__gte=entries[0].id, first__lte=entries[-1].id
        )
        for pk, event_ids in blocks.values_list("pk", "event_ids").iterator():
            yield pk, _ids_in(event_ids)


def _ids_in(event_ids: Any, lanes: int = -1) -> list[UUID]:
    return [
        UUID(bytes=bytes(event_ids[start : start + ID_BYTES]))
        for place, start in enumerate(range(0, len(event_ids), ID_BYTES))
        if lanes >> place % LANES & 1
    ]


def _candidates(
    blocks: QuerySet[WordBlock], words: Sequence[str]
) -> Iterator[tuple[UUID, list[UUID]]]:
    """Batches of events that may have the words, each with the greatest id still to come."""
    byte_sql = _BYTE_SQL[database.connection().vendor]
    read = [byte_sql.format(position + 1) for word in words for position in _positions(word)]
    lanes = " & ".join(read)
    # Three bytes rule most blocks out, and spare reading the others.
    may_match = f"({' & '.join(read[:3])}) <> 0 AND ({lanes}) <> 0"
    matching = blocks.filter(RawSQL(may_match, (), BooleanField())).order_by("-last")
    rows = matching.values_list("last", "event_ids", RawSQL(lanes, (), IntegerField()))
    size = 200
    page = list(rows[:size])
    while page:
        for start in range(0, len(page), 50):
            part = page[start : start + 50]
            yield part[0][0], [id_ for _, ids, found in part for id_ in _ids_in(ids, found)]
        if len(page) < size:
            return
        size = min(size * 4, 3200)
        page = list(rows.filter(last__lt=page[-1][0])[:size])


def _with_letters(events: QuerySet[Event], words: Iterable[str]) -> QuerySet[Event]:
    """Those whose subjects have the words, if only inside longer ones."""
    for word in words:
        subject: Any = F("subject_key")
        for marked, plain in _PLAIN_LETTERS.items():
            if plain in word:
                subject = Replace(subject, Value(marked), Value(plain))
        events = events.filter(Contains(subject, word))
    return events


def _scan(events: QuerySet[Event], words: set[str], limit: int) -> set[UUID]:
    found: set[UUID] = set()
    rows = events.order_by("-pk").values_list("pk", "subject_key")
    page = list(rows[:limit])
    while True:
        found |= _having(words, page)
        if len(page) < limit or len(found) >= limit:
            return found
        page = list(rows.filter(pk__lt=page[-1][0])[:limit])


def _having(words: set[str], rows: Iterable[tuple[UUID, str | None]]) -> set[UUID]:
    return {id_ for id_, subject_key in rows if words <= words_of(subject_key or "")}
