import time
from typing import ClassVar
from uuid import uuid4

from django.db import models


class Order(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    store = models.CharField(max_length=20)
    created_at = models.FloatField(default=time.time)

    objects: ClassVar[models.Manager["Order"]] = models.Manager()

    def __str__(self) -> str:
        return str(self.id)

    @property
    def url(self) -> str:
        return f"https://{self.store}.example/orders/{self.id}"
