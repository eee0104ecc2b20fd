from datetime import timedelta
from uuid import UUID

from django.db import IntegrityError, models

from django_webhooks.models import clock, database
from django_webhooks.models.base import TimelineQuerySet

LIFETIME = timedelta(days=7)


def is_current(ticket: UUID) -> bool:
    """A ticket is a `clock.new_id`, so it tells its own age."""
    return abs(clock.now().timestamp() - clock.seconds_of(str(ticket))) < LIFETIME.total_seconds()


class SpentTicketQuerySet(TimelineQuerySet["SpentTicket"]):
    def spend(self, ticket: UUID) -> bool:
        """True for just one caller, however many come at once."""
        self.before(clock.now() - LIFETIME).delete()
        try:
            with database.atomic():
                self.create(id=ticket)
        except IntegrityError:
            return False
        return True


class SpentTicket(models.Model):
    """Of a panel form that was posted. A session could not tell two requests that overlap."""

    id = models.UUIDField(primary_key=True)

    objects = SpentTicketQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.id)
