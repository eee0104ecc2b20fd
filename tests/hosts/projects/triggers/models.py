import pghistory
import pgtrigger
from django.db import models


@pghistory.track()
class Order(models.Model):
    status = models.CharField(max_length=20, default="new")


class Coupon(models.Model):
    """The database turns the deletion of an active one into an update."""

    is_active = models.BooleanField(default=True)

    class Meta:
        triggers = [
            pgtrigger.SoftDelete(
                name="keep", field="is_active", condition=pgtrigger.Q(old__is_active=True)
            )
        ]
