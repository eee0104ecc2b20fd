from rest_framework.serializers import ModelSerializer

from benchmarks.shop.models import Line, Order
from django_webhooks import EventType


class OrderSerializer(ModelSerializer[Order]):
    class Meta:
        model = Order
        fields = ["id", "number", "customer", "status", "total", "notes"]


class LineSerializer(ModelSerializer[Line]):
    class Meta:
        model = Line
        fields = ["id", "product", "price"]


class OrderWithLinesSerializer(OrderSerializer):
    lines = LineSerializer(many=True)

    class Meta(OrderSerializer.Meta):
        fields = [*OrderSerializer.Meta.fields, "lines"]


order_created = EventType("order.created", tenant="store")
order_paid = EventType("order.paid", tenant="store")
order_shipped = EventType("order.shipped", tenant="store")
order_refunded = EventType("order.refunded", tenant="store")
order_saved = EventType("order.saved", serializer=OrderSerializer)
order_placed = EventType("order.placed", serializer=OrderWithLinesSerializer)
