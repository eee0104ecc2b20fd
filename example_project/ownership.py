from typing import Any, ClassVar

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext as _


class OwnedModel(models.Model):
    """A row that never changes owner: the old owner's receivers would keep it, and not be told."""

    owner_field: ClassVar[str]

    class Meta:
        abstract = True

    def save(self, **options: Any) -> None:
        if not self._state.adding:
            owner = {self.owner_field: getattr(self, f"{self.owner_field}_id")}
            if type(self)._default_manager.filter(pk=self.pk).exclude(**owner).exists():
                raise ValidationError(_("“%s” cannot be moved to another owner.") % self)
        super().save(**options)
