from django.db.models.signals import post_save
from rest_framework import serializers

from django_webhooks import EventType
from faults.host.models import Order
from faults.host.profiles import PROFILES


class OrderSerializer(serializers.Serializer[Order]):
    orderId = serializers.UUIDField(source="id")
    orderURL = serializers.URLField(source="url")


created = EventType("CREATED", serializer=OrderSerializer, tenant="store", profiles=list(PROFILES))
created.emit_on(post_save, sender=Order)
