from math import ceil
from typing import cast

from django.http import HttpResponse, JsonResponse
from django.utils.translation import gettext_lazy as _
from rest_framework import status
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.throttling import SimpleRateThrottle
from rest_framework.views import APIView

from django_webhooks.conf import conf
from django_webhooks.json_views import BoundedRequest
from django_webhooks.models import Subscription
from django_webhooks.polling import openapi, reading, tokens
from django_webhooks.polling.authentication import PollingAuthentication
from django_webhooks.polling.base import ContractView
from django_webhooks.polling.problems import TokenRefused, TokenThrottled, Unavailable
from django_webhooks.queue import offers
from django_webhooks.subscriptions import authenticate_client, backfilling


class FailureThrottle(SimpleRateThrottle):
    """Asked only after a refusal, so that nobody can lock out valid credentials."""

    rate = "20/min"

    def get_cache_key(self, request: Request, view: APIView) -> str:
        # Not X-Forwarded-For, which the caller writes.
        return f"django_webhooks:token-failures:{request.META.get('REMOTE_ADDR')}"


@openapi.token
class TokenView(ContractView):
    operation_id = "polling_token"
    http_method_names = ["post"]
    max_body_bytes = reading.MAX_TOKEN_REQUEST_BYTES
    authentication_classes = []
    permission_classes = []

    def post(self, request: BoundedRequest) -> HttpResponse:
        try:
            subscription = authenticate_client(*reading.client_credentials(request))
            if subscription is None:
                raise TokenRefused("invalid_client", _("client_id or client_secret is wrong."))
        except TokenRefused as refusal:
            throttle = FailureThrottle()
            if throttle.allow_request(request, self):
                raise
            raise TokenThrottled(refusal, ceil(throttle.wait() or 1)) from None
        grant = {
            "access_token": tokens.issue(subscription),
            "token_type": "bearer",
            "expires_in": int(tokens.LIFETIME.total_seconds()),
        }
        return JsonResponse(grant, headers={"Pragma": "no-cache"})

    def get_authenticate_header(self, request: Request) -> str:
        # For a Basic challenge, a browser holds the page's request and asks for a password.
        scheme = "Bearer" if "Origin" in request.headers else "Basic"
        return f'{scheme} realm="polling"'


class SubscriptionView(ContractView):
    authentication_classes = [PollingAuthentication]
    permission_classes = [IsAuthenticated]

    @property
    def subscription(self) -> Subscription:
        return cast("Subscription", self.request.auth)


@openapi.polling
class PollingView(SubscriptionView):
    operation_id = "polling_events"
    http_method_names = ["get"]

    def get(self, request: Request) -> HttpResponse:
        if self.subscription.profile not in conf.profiles:
            raise Unavailable(_("This subscription's profile is unavailable. Its events are kept."))
        types = reading.event_types(request)
        bodies = offers.poll(self.subscription, types)
        room = offers.PAGE_EVENTS - len(bodies)
        if room and not self.subscription.pushes and getattr(request.auth, "is_backfilling", False):
            backfilling.fill_page(self.subscription, room)
            bodies = offers.poll(self.subscription, types)
        if not bodies:
            return _empty(status.HTTP_204_NO_CONTENT)
        return HttpResponse(b"[%s]" % b",".join(bodies), content_type="application/json")


@openapi.acknowledgment
class AcknowledgmentView(SubscriptionView):
    operation_id = "polling_acknowledge"
    max_body_bytes = reading.MAX_ACKNOWLEDGMENT_BYTES
    http_method_names = ["post"]

    def post(self, request: BoundedRequest) -> HttpResponse:
        offers.acknowledge(self.subscription, reading.event_ids(request))
        return _empty(status.HTTP_202_ACCEPTED)


def _empty(status_code: int) -> HttpResponse:
    response = HttpResponse(status=status_code)
    del response["Content-Type"]
    return response
