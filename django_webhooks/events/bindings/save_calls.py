"""The calls of `save()` that are under way in this thread.

An override of `save()` and the host's receivers may write after the row. Under autocommit the row
is committed by then, so its event has to wait for the outermost call to return.
"""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from django.db.models import Model

from django_webhooks.events.bindings import internals


class _Calls(threading.local):
    def __init__(self) -> None:
        self.instances: list[Model] = []
        self.on_return: dict[Hashable, Callable[[], None]] = {}


_calls = _Calls()


@contextmanager
def under_way(instance: Model) -> Iterator[None]:
    _calls.instances.append(instance)
    try:
        yield
    finally:
        _calls.instances.pop()
        while _calls.on_return and not _calls.instances:
            _calls.on_return.popitem()[1]()


def is_under_way(instance: Model | None = None) -> bool:
    """For this instance, or else for any."""
    return any(instance is None or each is instance for each in _calls.instances)


def on_return(key: Hashable, callback: Callable[[], None]) -> None:
    """Runs once for each key, when the outermost call returns or raises."""
    _calls.on_return[key] = callback


def may_still_write() -> bool:
    return any(map(writes_after_its_row, {type(each) for each in _calls.instances}))


def writes_after_its_row(model: type[Model]) -> bool:
    """Whether any code of the host's runs between the write and the end of a save."""
    return internals.overrides_save(model) or any(
        getattr(receiver, "__module__", "") != "django_webhooks.events.bindings.saves"
        for receiver in internals.save_receivers(model)
    )
