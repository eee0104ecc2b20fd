"""What was queued, in the order in which it will be sent."""

from django_webhooks.models import Delivery


def deliveries():
    return list(Delivery.objects.select_related("event").order_by("due_at", "pk"))


def emitted(key="name"):
    return [delivery.event.data[key] for delivery in deliveries()]


def emitted_types():
    return [delivery.event.type for delivery in deliveries()]


def history(key="status"):
    return list(zip(emitted_types(), emitted(key), strict=True))
