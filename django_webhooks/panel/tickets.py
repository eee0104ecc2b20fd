"""Each form carries a ticket, so that a double click or a reload does nothing twice."""

from hashlib import sha256
from uuid import UUID

from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.translation import gettext as _

from django_webhooks.models import SpentTicket, clock
from django_webhooks.models.ticket import is_current


def issue() -> str:
    return clock.new_id().hex


def spend(request: HttpRequest) -> bool:
    """True the first time that this ticket is posted to this path, with this selection."""
    try:
        ticket = UUID(request.POST.get("ticket", ""))
    except ValueError:
        ticket = None
    if not ticket or not is_current(ticket):
        raise ValidationError(_("This form has expired, so nothing was done. Open it again."))
    # One page has one ticket for all its buttons, and the Back button can bring that page back.
    use = ascii([ticket, request.path, *map(request.POST.getlist, ("_selected_action", "type"))])
    mark = sha256(use.encode()).digest()
    return SpentTicket.objects.spend(UUID(bytes=ticket.bytes[:9] + mark[:7]))
