from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ValidationError


class Errors(dict[str, ValidationError]):
    """Collects the first error of each field, so that all bad fields are reported at once."""

    @contextmanager
    def of(self, field: str) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            self.setdefault(field, error)

    def raise_any(self) -> None:
        if self:
            raise ValidationError(dict(self))
