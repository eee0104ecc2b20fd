"""`emit_on`. A change is noted when it happens, and its events are made just before the commit.

`saves`, `deletions`, `relations` and `signals` note changes. `pending` folds them and makes the
events, `journal` follows the transaction, and `rows` reads what the database holds.
"""

from django_webhooks.events.bindings.binding import Binding
from django_webhooks.events.bindings.connecting import bound_models, connect, problems

__all__ = ["Binding", "bound_models", "connect", "problems"]
