"""One transaction at a time makes an object's events, from its last read to its commit.

A save needs nothing more, since it holds the row's lock. But a change of a relation holds none, nor
does a save that has committed, and two of them would each miss what the other did. Locking the row
would add deadlocks to the host, so a turn is a named lock, taken when all other work is done.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from typing import Any

from django.db import Error
from django.db.models.signals import post_delete, post_save, pre_delete

from django_webhooks.events.bindings import save_calls
from django_webhooks.events.bindings.binding import bindings, family
from django_webhooks.events.bindings.ledger import Source
from django_webhooks.models import database
from django_webhooks.queue import rows

# PostgreSQL has room for some thousands of locks in all.
MAX_LOCKS = 1000
MYSQL_WAIT_SECONDS = 10

# Left to the commit, a deferred key's check could wait for a transaction that waits for our turn.
_CHECK_KEYS = "SET CONSTRAINTS ALL IMMEDIATE"


def needed(db: Any) -> bool:
    """False only where every event is stored by the transaction that holds its row's lock."""
    return db.alias != database.alias() or any(
        any(map(save_calls.writes_after_its_row, family(each.sender)))
        if each.signal is post_save
        else each.signal not in (pre_delete, post_delete)
        for each in bindings
    )


def number_of(source: Source) -> int:
    """The same for an object in every process. It fits a signed 64-bit column."""
    name = repr((source.context.using, source.key)).encode()
    return int.from_bytes(blake2b(name, digest_size=8).digest(), signed=True)


def take(host: Any, numbers: Iterable[int]) -> list[int]:
    """Waits for these turns, in our tables' transaction. Returns what `unlocking` needs."""
    ours = database.connection()
    wanted = sorted(set(numbers))[:MAX_LOCKS]
    if not wanted:
        return []
    if host.vendor == "postgresql" and host is not ours:
        rows.execute(host, _CHECK_KEYS)
    if ours.vendor == "postgresql":
        every = f"unnest('{rows.id_array(wanted)}'::bigint[]) number"
        lock = f"SELECT pg_advisory_xact_lock(number) FROM {every}"
        rows.execute(ours, f"{_CHECK_KEYS}; {lock}" if host is ours else lock)
    elif ours.vendor == "mysql":
        locks = (f"GET_LOCK('django_webhooks{n}', {MYSQL_WAIT_SECONDS})" for n in wanted)
        # Not `DO`, which the journal would take for a write of the host's.
        rows.select(ours, f"SELECT {', '.join(locks)}")
        return wanted
    return []


@contextmanager
def unlocking() -> Iterator[list[int]]:
    """MySQL's named locks outlive the transaction. Add those that were taken to the list."""
    taken: list[int] = []
    try:
        yield taken
    finally:
        if taken:
            releases = ", ".join(f"RELEASE_LOCK('django_webhooks{n}')" for n in taken)
            with suppress(Error):  # A connection that is lost holds no locks.
                rows.select(database.connection(), f"SELECT {releases}")
