"""Open Delivery events for tests, through the types that the example restaurant declares."""

from uuid import uuid4

from django_webhooks import registry

STORE = "store"


def order_data(**members):
    order_id = str(uuid4())
    return {"orderId": order_id, "orderURL": f"https://orders.example/{order_id}", **members}


def emit_order(name="CREATED", tenant=STORE, **members):
    """Returns the event's id as it is on the wire."""
    return str(registry.find(name).emit(order_data(**members), tenant=tenant).id)
