"""What responses carry.

Class names become schema components, so their prefix keeps them apart from the host's own.
"""

from typing import Any

from rest_framework import serializers
from rest_framework.serializers import (
    BooleanField,
    CharField,
    FloatField,
    IntegerField,
    JSONField,
    ListField,
    SerializerMethodField,
    UUIDField,
)

from django_webhooks.api.fields import Instant, Word, delivery_statuses
from django_webhooks.models import Attempt, Mode, State, Subscription
from django_webhooks.subscriptions import MASK
from django_webhooks.transport import Reason


class Resource(serializers.Serializer[Any]):
    pass


class WebhookTenant(Resource):
    key = CharField(help_text="Empty for the default tenant.")
    name = CharField()


class WebhookHealth(Resource):
    failure_count = IntegerField(help_text="Failed attempts since the last success.")
    failing_since = Instant(allow_null=True)
    paused_at = Instant(allow_null=True)
    disabled_at = Instant(allow_null=True)
    disabled_reason = CharField(help_text="`failures`, `outage`, `gone`, or empty.")
    last_success_at = Instant(allow_null=True)
    last_failure_at = Instant(allow_null=True)
    last_failure_reason = CharField(help_text="An attempt's `reason`, or empty.")
    success_rate = FloatField(allow_null=True, help_text="From 0 to 1, over the last 48 hours.")


class WebhookSubscription(Resource):
    id = IntegerField()
    tenant = CharField(source="tenant.key")
    profile = CharField()
    description = CharField()
    url = CharField(source="masked_url", help_text="With its user and password masked.")
    mode = Word("WebhookMode", lambda: Mode.values)
    events = ListField(child=CharField())
    headers = SerializerMethodField(help_text="The extra headers, with their values masked.")
    max_in_flight = IntegerField()
    rate_limit = IntegerField(allow_null=True)
    ordered = BooleanField()
    contact_email = CharField()
    language = CharField()
    client_id = UUIDField(allow_null=True, help_text="Null where the profile has no polling.")
    state = Word("WebhookState", lambda: State.values, source="endpoint.state")
    health = WebhookHealth(source="endpoint")
    created_at = Instant()

    def get_headers(self, subscription: Subscription) -> dict[str, str]:
        return dict.fromkeys(subscription.header_names, MASK)


class WebhookCreatedSubscription(WebhookSubscription):
    secret = CharField(
        allow_null=True,
        help_text="Shown this once. Null with no URL, or if the tenant's secret already exists.",
    )
    client_secret = CharField(allow_null=True, help_text="Shown this once.")


class WebhookChangedSubscription(WebhookSubscription):
    secret = CharField(
        allow_null=True,
        help_text="Shown this once, if the change made a new one.",
    )
    dropped_headers = ListField(
        child=CharField(),
        help_text="Extra headers that were removed because the URL moved to another host.",
    )


class WebhookSecret(Resource):
    secret = CharField()
    subscriptions = ListField(child=IntegerField(), help_text="All that this secret signs for.")


class WebhookCredentials(Resource):
    client_id = UUIDField()
    client_secret = CharField(help_text="Shown this once.")


class WebhookCount(Resource):
    count = IntegerField(help_text="How many deliveries were affected.")


class WebhookEventSummary(Resource):
    id = UUIDField()
    tenant = CharField(source="tenant.key")
    type = CharField()
    reference = CharField(help_text="The id of what the event is about, in lower case.")
    size = IntegerField(help_text="Of its data, in bytes.")
    created_at = Instant()


class WebhookEvent(WebhookEventSummary):
    def get_fields(self) -> dict[str, Any]:
        # As an attribute, this field would hide the serializer's own `data`.
        return {**super().get_fields(), "data": JSONField()}


class WebhookDelivery(Resource):
    id = UUIDField(source="uuid")
    tenant = CharField(source="subscription.tenant.key")
    subscription = IntegerField(source="subscription_id")
    event = UUIDField(source="event_id")
    type = CharField(source="event.type")
    reference = CharField(source="event.reference")
    status = Word("WebhookDeliveryStatus", delivery_statuses, source="state")
    is_test = BooleanField()
    attempt_count = IntegerField()
    created_at = Instant()
    last_attempt_at = Instant(allow_null=True)
    next_attempt_at = Instant(allow_null=True, help_text="Null when none is coming by itself.")
    delivered_at = Instant(allow_null=True)
    acknowledged_at = Instant(allow_null=True)


class WebhookAttempt(Resource):
    id = UUIDField()
    subscription = IntegerField(source="subscription_id")
    delivery = UUIDField(source="delivery.uuid")
    event = UUIDField(source="delivery.event_id")
    number = IntegerField()
    url = CharField(source="masked_url")
    started_at = Instant()
    duration_ms = IntegerField()
    succeeded = BooleanField()
    status_code = IntegerField(allow_null=True)
    reason = Word("WebhookAttemptReason", lambda: Reason.values)
    explanation = CharField(source="get_reason_display")
    advice = SerializerMethodField(help_text="What to try.")
    detail = CharField()
    response_excerpt = CharField()

    def get_advice(self, attempt: Attempt) -> str:
        return Reason(attempt.reason).advice


class WebhookResend(Resource):
    id = IntegerField()
    subscription = IntegerField(source="subscription_id")
    since = Instant()
    until = Instant()
    total = IntegerField(help_text="How many failed deliveries it found.")
    queued = IntegerField(help_text="How many of them are back on the queue.")
    created_at = Instant()
    finished_at = Instant(allow_null=True)


class WebhookEventType(Resource):
    name = CharField()
    description = CharField()
    profiles = ListField(child=CharField(), help_text="The profiles that carry it.")
    schema = JSONField(help_text="The JSON Schema of its data.")
    example = JSONField()


class WebhookSourceAddresses(Resource):
    addresses = ListField(child=CharField(), help_text="Empty if the site publishes none.")
