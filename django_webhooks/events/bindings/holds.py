"""Events that are committed with their row, but not sent until its `save()` has returned.

The process that made a hold replaces it with the final event. If that process dies or takes too
long, a worker sends what is held. So does anyone who stores a later event of the same object.
"""

import json
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.db import connections

from django_webhooks.events import emitting
from django_webhooks.models import Event, HeldEvent, Status, clock, database
from django_webhooks.models.delivery import Offer
from django_webhooks.queue import rows
from django_webhooks.queue.outbox import EVENT_COLUMNS, NewEvent, Subscriber

HOLD_TIME = timedelta(seconds=5)
BATCH = 500


class Hold(NamedTuple):
    # The event's number in its owner's ledger, and its object's turn.
    number: int
    turn: int
    events: Sequence[NewEvent]


class Taken(NamedTuple):
    own_numbers: set[int]
    # What others hold of the same objects from earlier changes, and must be sent first.
    earlier: list[NewEvent]


def keep(owner: str, holds: Sequence[Hold]) -> None:
    until = clock.now() + HOLD_TIME
    values = [
        {
            "owner": owner,
            "number": hold.number,
            "turn": hold.turn,
            "held_until": until,
            "events": json.dumps([_dump(item) for item in hold.events if item.is_kept]),
        }
        for hold in holds
    ]
    rows.insert(database.connection(), HeldEvent, values)


def take(owner: str, turns: Collection[int]) -> Taken:
    """Removes the holds on these objects. Those that others made after the owner's stay."""
    db = database.connection()
    lock = "FOR UPDATE" if db.features.has_select_for_update else ""
    found = rows.select(
        db,
        f"""SELECT id, owner, number, turn, events FROM django_webhooks_heldevent
        WHERE turn IN ({rows.id_list(turns)}) ORDER BY id {lock}""",
    )
    last_own = {turn: id_ for id_, whose, _, turn, _ in found if whose == owner}
    taken = Taken(set(), [])
    ids = []
    for id_, whose, number, turn, events in found:
        if id_ > last_own.get(turn, id_):
            continue
        ids.append(id_)
        if whose == owner:
            taken.own_numbers.add(number)
        else:
            taken.earlier.extend(_load(events))
    if ids:
        rows.execute(db, f"DELETE FROM django_webhooks_heldevent WHERE id IN ({rows.id_list(ids)})")
    return taken


def release_overdue() -> None:
    """For workers. It sends the events whose `save()` never returned."""
    overdue = HeldEvent.objects.filter(held_until__lt=clock.now()).order_by("pk")
    if not overdue.exists():
        return
    skip_locked = connections[overdue.db].features.has_select_for_update_skip_locked
    with database.atomic():
        held = list(overdue.select_for_update(skip_locked=skip_locked)[:BATCH])
        HeldEvent.objects.filter(pk__in=[each.pk for each in held]).delete()
        events = [item for each in held for item in _load(each.events)]
        emitting.write(emitting.address_in_order(events))


def _dump(item: NewEvent) -> dict[str, Any]:
    return {
        "id": item.event.id.hex,
        "created_at": item.event.created_at.isoformat(),
        "columns": {name: getattr(item.event, name) for name in EVENT_COLUMNS},
        "is_stored": not item.event._state.adding,
        "tenant_key": item.tenant_key,
        "subscribers": [subscriber._asdict() for subscriber in item.subscribers],
    }


def _load(text: str) -> list[NewEvent]:
    loaded = []
    for item in json.loads(text):
        created_at = datetime.fromisoformat(item["created_at"])
        event = Event(id=UUID(item["id"]), created_at=created_at, **item["columns"])
        event._state.adding = not item["is_stored"]
        subscribers = [
            Subscriber(s["id"], Status(s["status"]), s["offer"] and Offer(s["offer"]), s["version"])
            for s in item["subscribers"]
        ]
        loaded.append(NewEvent(event, item["tenant_key"], subscribers, created_at))
    return loaded
