"""Open Delivery's fifteen events. Each goes to the subscriptions of its own store."""

from functools import partial

from django.db.models.signals import post_delete, post_save
from django.utils.translation import gettext_lazy as _

from django_webhooks import EventType
from example_project.restaurant import serializers
from example_project.restaurant.models import CancellationRequest, Order, Party, Status
from example_project.restaurant.signals import cancellation_denied

ORDER_ID = "7c0e4b52-91d3-4a68-b5f1-2d8a6e3c9f40"
ORDER = {
    "orderId": ORDER_ID,
    "orderURL": f"https://orders.example/open-delivery/v1/orders/{ORDER_ID}",
}
CANCELLATION = {**ORDER, "metadata": {"reason": "Acabou o queijo.", "code": "UNAVAILABLE_ITEM"}}

order_event = partial(
    EventType,
    serializer=serializers.OrderEventSerializer,
    tenant="store",
    subject="number",  # as the restaurant's own screens show it, so that a search finds it
    profiles=["meupedido"],
    example=ORDER,
)
request_event = partial(
    order_event,
    serializer=serializers.RequestEventSerializer,
    tenant="order.store",
    subject="order.number",
    about="order",
    example=CANCELLATION,
)


def on_status(event_type: EventType) -> EventType:
    """Emits when an order reaches the status that has the event's name."""
    status = Status(event_type.name)
    event_type.emit_on(
        post_save,
        sender=Order,
        fields=["status"],
        when=lambda instance, **kwargs: instance.status == status,
    )
    return event_type


created = on_status(order_event("CREATED", _("Order created")))
confirmed = on_status(order_event("CONFIRMED", _("Order confirmed")))
preparation_requested = on_status(order_event("PREPARATION_REQUESTED", _("Preparation requested")))
preparing = on_status(order_event("PREPARING", _("Order being prepared")))
ready_for_pickup = on_status(order_event("READY_FOR_PICKUP", _("Order ready for pickup")))
picked_up = on_status(order_event("PICKED_UP", _("Order picked up")))
dispatched = on_status(order_event("DISPATCHED", _("Order dispatched")))
delivered = on_status(order_event("DELIVERED", _("Order delivered")))
concluded = on_status(order_event("CONCLUDED", _("Order concluded")))
cancelled = on_status(
    order_event(
        "CANCELLED",
        _("Order cancelled"),
        serializer=serializers.CancellationEventSerializer,
        example=CANCELLATION,
    )
)
cancelled.emit_on(post_delete, sender=Order, when=lambda instance, **kwargs: instance.is_open)

pickup_area_assigned = order_event(
    "PICKUP_AREA_ASSIGNED",
    _("Pickup area assigned"),
    serializer=serializers.PickupAreaEventSerializer,
    example={**ORDER, "metadata": {"pickupArea": "Balcão 2"}},
)
pickup_area_assigned.emit_on(
    post_save,
    sender=Order,
    fields=["pickup_area"],
    when=lambda instance, **kwargs: instance.pickup_area and instance.is_open,
)


def on_request(party: Party, *, made: EventType, denied: EventType) -> None:
    made.emit_on(
        post_save,
        sender=CancellationRequest,
        when=lambda instance, created, **kwargs: created and instance.made_by == party,
    )
    denied.emit_on(
        cancellation_denied,
        sender=CancellationRequest,
        when=lambda instance, **kwargs: instance.made_by == party,
    )


on_request(
    Party.CUSTOMER,
    made=request_event("ORDER_CANCELLATION_REQUEST", _("The customer asked to cancel")),
    denied=request_event("CANCELLED_DENIED", _("The customer's request to cancel was denied")),
)
on_request(
    Party.STORE,
    made=request_event("CANCELLATION_REQUESTED", _("The store asked to cancel")),
    denied=request_event(
        "CANCELLATION_REQUEST_DENIED", _("The store's request to cancel was denied")
    ),
)
