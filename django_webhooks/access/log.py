"""What an actor can do in the event log. It checks, acts and records as those in `verbs` do."""

from django_webhooks import event_log
from django_webhooks.access.actors import Actor
from django_webhooks.access.audit import record
from django_webhooks.models import Action, Event, Subscription, database

TO_SEND = ("view_event", "resend_delivery")


def send_event(actor: Actor, event: Event, subscription: Subscription) -> event_log.Sent:
    for permission in TO_SEND:
        actor.require(permission, event.tenant_id)
    with database.atomic():
        sent = event_log.send(event, subscription)
        if sent.created:
            record(actor, subscription, Action.SENT_EVENT, type=event.type, id=str(event.pk))
    return sent
