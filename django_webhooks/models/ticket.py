from datetime import timedelta
from uuid import UUID

from django.db import IntegrityError, models

from django_webhooks.models import clock, database
from django_webhooks.models.base import TimelineQuerySet

LIFETIME = timedelta(days=7)


def is_current(ticket: UUID) -> bool:
    """A ticket is a `clock.new_id`, which starts with the time when it was made."""
    return abs(clock.now().timestamp() - clock.seconds_of(str(ticket))) < LIFETIME.total_seconds()


class SpentTicketQuerySet(TimelineQuerySet["SpentTicket"]):
    def spend(self, ticket: UUID) -> bool:
        """True for the first caller only, even among concurrent ones."""
        self.before(clock.now() - LIFETIME).delete()
        try:
            with database.atomic():
                self.create(id=ticket)
        except IntegrityError:
            return False
        return True


class SpentTicket(models.Model):
    """A form that was posted. The primary key stops two posts at once, which a session cannot."""

    id = models.UUIDField(primary_key=True)

    objects = SpentTicketQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.id)
