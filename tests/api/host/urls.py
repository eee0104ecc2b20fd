from django.conf import settings
from django.urls import include, path
from rest_framework import generics, serializers

urlpatterns = [path("hooks/", include("django_webhooks.urls"))]


class SubscriptionSerializer(serializers.Serializer):
    status = serializers.ChoiceField(["trial", "paid"])
    mode = serializers.ChoiceField(["monthly", "yearly"])


class Subscribe(generics.CreateAPIView):
    """The host's own idea of a subscription, with names like ours."""

    serializer_class = SubscriptionSerializer
    versioning_class = None


if "spectacular" in settings.REST_FRAMEWORK["DEFAULT_SCHEMA_CLASS"]:
    urlpatterns.append(path("subscriptions/", Subscribe.as_view()))
