"""Polling, and a host's views behind its tokens."""

from django.urls import include, path
from rest_framework.permissions import DjangoModelPermissions, IsAdminUser, IsAuthenticated
from rest_framework.response import Response
from rest_framework.throttling import UserRateThrottle
from rest_framework.views import APIView

from django_webhooks.models import Event
from django_webhooks.polling.authentication import PollingAuthentication


class OncePerHour(UserRateThrottle):
    rate = "1/hour"


class TenantView(APIView):
    authentication_classes = [PollingAuthentication]
    permission_classes = [IsAuthenticated]
    queryset = Event.objects.all()

    def get(self, request):
        return Response(request.auth.tenant.key)


urlpatterns = [
    path("", include("django_webhooks.polling.urls")),
    path("api/", include("django_webhooks.urls")),
    path("host/tenant", TenantView.as_view()),
    path("host/staff", TenantView.as_view(permission_classes=[IsAdminUser])),
    path("host/model", TenantView.as_view(permission_classes=[DjangoModelPermissions])),
    path("host/throttled", TenantView.as_view(throttle_classes=[OncePerHour])),
]
