"""`emit_on`. A change is noted when it happens, and its event is made just before the commit.

Two rules decide everything here. A binding is invisible to its host: the same errors, rows and
locks. An object's last event is what a fresh request would serialise afterwards.

`saves`, `deletions`, `relations`, `signals` and `watches` see changes. `ledger` keeps the events
that a transaction owes for them, and `committing` stores those. The rest serves these.

An event goes from `Owed`, which names its object, to `Draft`, which has its payload, to
`NewEvent`, which has its subscribers. Other words:

- An owed event is *open* while it would show its object's last state. It is *closed* with a
  *snapshot* when that object goes, or changes a value that the event fired on.
- A *hold* is a stored event that is not sent until its `save()` has returned.
- A *turn* is a named lock, under which one transaction at a time makes an object's events.
- *Marks* are attributes that the host set on its instance, beside the fields.
"""

from django_webhooks.events.bindings.committing import store_in_turn
from django_webhooks.events.bindings.connecting import bound_models, bound_to, connect, problems
from django_webhooks.events.bindings.context import reading_from_primary
from django_webhooks.events.bindings.watches import watching

__all__ = [
    "bound_models",
    "bound_to",
    "connect",
    "problems",
    "reading_from_primary",
    "store_in_turn",
    "watching",
]
