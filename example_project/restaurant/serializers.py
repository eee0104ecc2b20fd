"""An event only points at its order. Receivers fetch the order itself from `orderURL`."""

from django.conf import settings
from django.utils.translation import gettext as _
from rest_framework import serializers

from example_project.restaurant.models import CancellationRequest, Order


class OrderSerializer(serializers.ModelSerializer[Order]):
    """What `orderURL` answers."""

    createdAt = serializers.DateTimeField(source="created_at")

    class Meta:
        model = Order
        fields = ["id", "createdAt", "status", "items", "total"]


class OrderURL(serializers.URLField):
    def to_representation(self, value: object) -> str:
        return f"{settings.SITE_URL}/open-delivery/v1/orders/{value}"


class OrderEventSerializer(serializers.Serializer[Order]):
    orderId = serializers.UUIDField(source="pk")
    orderURL = OrderURL(source="pk")


class PickupAreaSerializer(serializers.Serializer[Order]):
    pickupArea = serializers.CharField(source="pickup_area")


class PickupAreaEventSerializer(OrderEventSerializer):
    metadata = PickupAreaSerializer(source="*")


class CancellationSerializer(serializers.Serializer[Order]):
    reason = serializers.SerializerMethodField()
    code = serializers.CharField(source="cancellation_code")

    def get_reason(self, order: Order) -> str:
        return order.cancellation_reason or _("Cancelled by the store.")


class CancellationEventSerializer(OrderEventSerializer):
    metadata = CancellationSerializer(source="*")


class RequestReasonSerializer(serializers.Serializer[CancellationRequest]):
    reason = serializers.CharField()
    code = serializers.CharField()


class RequestEventSerializer(serializers.Serializer[CancellationRequest]):
    orderId = serializers.UUIDField(source="order_id")
    orderURL = OrderURL(source="order_id")
    metadata = RequestReasonSerializer(source="*")
