from django.db.models.signals import post_save
from rest_framework import serializers

from django_webhooks import EventType
from faults.host import sabotage
from faults.host.models import Order
from faults.host.profiles import PROFILES


class OrderSerializer(serializers.Serializer[Order]):
    orderId = serializers.UUIDField(source="id")
    orderURL = serializers.URLField(source="url")


# Connected first, so that it runs after the row is written and before the event is.
post_save.connect(sabotage.after_save, sender=Order)

created = EventType("CREATED", serializer=OrderSerializer, tenant="store", profiles=list(PROFILES))
created.emit_on(post_save, sender=Order)
