"""`emit_on`. A change is noted when it happens, and its event is made just before the commit.

Two rules decide everything here. A binding is invisible to its host: the same errors, rows and
locks. An object's last event is what a fresh request would serialise afterwards.

`saves`, `deletions`, `relations`, `signals` and `watches` see changes. `ledger` keeps the events
that a transaction owes for them, and `committing` stores those. The rest serves these.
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
