from typing import cast

from django.http import Http404
from rest_framework.generics import RetrieveAPIView
from rest_framework.permissions import IsAuthenticated
from rest_framework.renderers import JSONRenderer

from django_webhooks import tenants
from django_webhooks.models import Subscription
from django_webhooks.polling.authentication import PollingAuthentication
from example_project.restaurant.models import Order
from example_project.restaurant.serializers import OrderSerializer


class OrderView(RetrieveAPIView[Order]):
    """An event's `orderURL`, opened with the polling token."""

    authentication_classes = [PollingAuthentication]
    permission_classes = [IsAuthenticated]
    renderer_classes = [JSONRenderer]
    queryset = Order.objects.select_related("store")
    serializer_class = OrderSerializer

    def get_object(self) -> Order:
        order = super().get_object()
        subscription = cast("Subscription", self.request.auth)
        if tenants.key_of(order.store) != subscription.tenant.key:
            raise Http404
        return order
