"""`muted()`: for imports and write-backs, whose changes nobody should be told of."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any, TypeVar, cast

from django_webhooks import registry

F = TypeVar("F", bound=Callable[..., Any])

# The patterns of each block that is open, outermost first.
_blocks: ContextVar[tuple[list[str], ...]] = ContextVar("django_webhooks_muted", default=())


class muted:
    """A context manager and decorator: this thread or task emits nothing, or none of these types.

    A type is an `EventType`, a name or a pattern.
    """

    def __init__(self, *types: registry.Declaration | str) -> None:
        if not all(isinstance(type_, registry.Declaration | str) for type_ in types):
            raise TypeError("muted takes event types or their names. To decorate, write @muted().")
        self._patterns = [type_ if isinstance(type_, str) else type_.name for type_ in types]

    def __enter__(self) -> None:
        # Checked here, since a decorator may be made before the types are declared.
        for pattern in self._patterns:
            registry.require(pattern)
        _blocks.set((*_blocks.get(), self._patterns or ["*"]))

    def __exit__(self, *exc_info: object) -> None:
        _blocks.set(_blocks.get()[:-1])

    def __call__(self, function: F) -> F:
        def call(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        async def acall(*args: Any, **kwargs: Any) -> Any:
            with self:
                return await function(*args, **kwargs)

        return cast("F", wraps(function)(acall if iscoroutinefunction(function) else call))


def is_muted(type_: registry.Declaration) -> bool:
    return any(registry.matches(type_.name, patterns) for patterns in _blocks.get())
