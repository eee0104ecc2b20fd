"""What responses carry.

Class names become schema components, so their prefix keeps them apart from the host's own.
"""

import json
from contextlib import suppress
from typing import Any

from django.core.exceptions import ValidationError
from rest_framework import serializers
from rest_framework.serializers import (
    BooleanField,
    CharField,
    DictField,
    FloatField,
    IntegerField,
    JSONField,
    ListField,
    SerializerMethodField,
    UUIDField,
)

from django_webhooks.api.fields import Instant, Word
from django_webhooks.encryption import MissingKey
from django_webhooks.event_log import Cause
from django_webhooks.events import filters
from django_webhooks.list_filters import delivery_statuses
from django_webhooks.models import ActorKind, Attempt, Delivery, Mode, State, Subscription
from django_webhooks.subscriptions import MASK, public_keys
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
    url = SerializerMethodField(
        help_text="With its user and password masked. Only the origin, unless you may change it."
    )
    mode = Word("WebhookMode", lambda: Mode.values)
    events = ListField(child=CharField())
    unmatched_events = ListField(
        child=CharField(), help_text="Those of `events` that match no event type any more."
    )
    headers = SerializerMethodField(help_text="The extra headers, with their values masked.")
    max_in_flight = IntegerField()
    rate_limit = IntegerField(allow_null=True)
    ordered = BooleanField()
    contact_email = CharField()
    language = CharField()
    filter = DictField(allow_null=True)
    filter_warnings = SerializerMethodField(
        help_text="Sentences that name the chosen event types which can never pass `filter`."
    )
    version = CharField(help_text="Empty if no event type had versions when it was made.")
    external_id = CharField()
    metadata = DictField()
    has_oauth2 = SerializerMethodField()
    client_certificate_expires_at = Instant(
        source="certificate_expires_at", allow_null=True, help_text="Null if it has none."
    )
    public_keys = SerializerMethodField(help_text="With Ed25519 signatures, newest first.")
    client_id = UUIDField(allow_null=True, help_text="Null where the profile has no polling.")
    state = Word("WebhookState", lambda: State.values, source="endpoint.state")
    health = WebhookHealth(source="endpoint")
    created_at = Instant()

    def get_url(self, subscription: Subscription) -> str:
        return str(self.context["view"].actor.url_of(subscription))

    def get_filter_warnings(self, subscription: Subscription) -> list[str]:
        return filters.warnings(subscription)

    def get_has_oauth2(self, subscription: Subscription) -> bool:
        return bool(subscription.encrypted_oauth2)

    def get_public_keys(self, subscription: Subscription) -> list[str]:
        # A lost profile or encryption key must not make the subscription unreadable.
        with suppress(MissingKey, ValidationError):
            return public_keys(subscription)
        return []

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
    dropped_credentials = ListField(
        child=CharField(), help_text="Likewise, such as `oauth2` and `client_certificate`."
    )


class WebhookSecret(Resource):
    secret = CharField()
    subscriptions = ListField(child=IntegerField(), help_text="All that this secret signs for.")


class WebhookCredentials(Resource):
    client_id = UUIDField()
    client_secret = CharField(help_text="Shown this once.")


class WebhookReplacedSecrets(WebhookSecret):
    secret = CharField(allow_null=True, help_text="Null if the subscription signs nothing.")
    client_id = UUIDField(allow_null=True, help_text="Null if the profile has no polling.")
    client_secret = CharField(allow_null=True, help_text="Shown this once.")


class WebhookCount(Resource):
    count = IntegerField(help_text="How many deliveries were affected.")


class WebhookRecovered(WebhookCount):
    resend = IntegerField(help_text="The bulk resend to follow under `resends/`.")


class WebhookCountedTotal(Resource):
    as_of = Instant(help_text="Send it with the action, which then takes nothing newer.")


class WebhookBacklog(WebhookCountedTotal):
    total = IntegerField(help_text="How many `clear-queue/` would dismiss.")
    waiting = IntegerField(help_text="Of the total: they wait in the queue.")
    failed = IntegerField(help_text="Of the total: they used up their attempts.")
    received = IntegerField(help_text="Of the total: they wait, though the consumer has them.")


class WebhookLacking(Resource):
    type = CharField()
    version = CharField(help_text="The payload version that the subscription takes of this type.")
    count = IntegerField(help_text="How many events lack it, and so are not sent.")
    events = ListField(child=UUIDField(), help_text="The ids of the first few.")


class WebhookPastEvents(WebhookCountedTotal):
    total = IntegerField(help_text="How many `backfill/` would send with the same values.")
    is_complete = BooleanField(help_text="If false, counting ran out of time: there may be more.")
    lacking = WebhookLacking(many=True)
    oldest = Instant(allow_null=True)
    newest = Instant(allow_null=True)


class WebhookMissing(WebhookCountedTotal):
    total = IntegerField(help_text="How many `resend-failed/` would send with the same values.")
    failed = IntegerField(help_text="Of the total: they used up their attempts.")
    waiting = IntegerField(help_text="Of the total: they wait on a paused or disabled URL.")
    retrying = IntegerField(help_text="Of the total: they wait for a retry.")
    cleared = IntegerField(help_text="Of the total: they were taken off the queue.")
    dismissed = IntegerField(
        help_text="Left out, as the queue was cleared after they went missing."
    )
    outside = IntegerField(help_text="Left out, as they were emitted outside the range.")
    left_behind = IntegerField(help_text="Of those outside: `reactivate` leaves them as cleared.")
    oldest = Instant(allow_null=True)
    newest = Instant(allow_null=True)


class WebhookEventSummary(Resource):
    id = UUIDField()
    tenant = CharField(source="tenant.key")
    type = CharField()
    reference = CharField(help_text="The id of what the event is about, in lower case.")
    subject = CharField(allow_null=True, help_text="What the site's own screens call that.")
    size = IntegerField(help_text="Of its data, in bytes, in the largest version that it has.")
    created_at = Instant()

    def get_fields(self) -> dict[str, Any]:
        # As an attribute, this field would hide the serializer's own `data`.
        data = JSONField(source="expanded_data", required=False, help_text="With `expand=data`.")
        return {**super().get_fields(), "data": data}


class WebhookEvent(WebhookEventSummary):
    versions = ListField(
        child=CharField(),
        help_text="The payload versions that it has, that of `data` first. `*` means all.",
    )

    def get_fields(self) -> dict[str, Any]:
        return {**super().get_fields(), "data": JSONField()}


class WebhookWhy(Resource):
    cause = Word("WebhookCause", lambda: [cause.value for cause in Cause])
    explanation = CharField()


class WebhookFate(Resource):
    subscription = IntegerField(source="subscription.pk")
    delivery = UUIDField(source="delivery.uuid", allow_null=True)
    reasons = WebhookWhy(many=True, help_text="Why it has no delivery, by its settings of today.")
    can_be_sent = BooleanField(help_text="Whether `send/` would make a delivery.")


class WebhookFates(Resource):
    subscriptions = WebhookFate(many=True)


class WebhookDelivery(Resource):
    id = UUIDField(source="uuid")
    tenant = CharField(source="subscription.tenant.key")
    subscription = IntegerField(source="subscription_id")
    event = UUIDField(source="event_id")
    type = CharField(source="event.type")
    reference = CharField(source="event.reference")
    subject = CharField(source="event.subject", allow_null=True)
    status = Word("WebhookDeliveryStatus", delivery_statuses, source="state")
    is_test = BooleanField()
    attempt_count = IntegerField()
    created_at = Instant()
    last_attempt_at = Instant(allow_null=True)
    next_attempt_at = Instant(allow_null=True, help_text="Null when none is coming by itself.")
    delivered_at = Instant(allow_null=True)
    acknowledged_at = Instant(allow_null=True)


class WebhookDeliveryWithData(WebhookDelivery):
    def get_fields(self) -> dict[str, Any]:
        data = SerializerMethodField("data_of", help_text="In the subscription's payload version.")
        return {**super().get_fields(), "data": data}

    def data_of(self, delivery: Delivery) -> dict[str, Any]:
        return dict(json.loads(delivery.event.payload_for(delivery.version)))


class WebhookAttempt(Resource):
    id = UUIDField()
    subscription = IntegerField(source="subscription_id")
    delivery = UUIDField(source="delivery.uuid")
    event = UUIDField(source="delivery.event_id")
    number = IntegerField()
    url = CharField(source="masked_url", help_text="Only the origin.")
    started_at = Instant()
    duration_ms = IntegerField()
    succeeded = BooleanField()
    status_code = IntegerField(allow_null=True)
    reason = Word("WebhookAttemptReason", lambda: Reason.values)
    phase = CharField(allow_null=True, help_text="Where a failed attempt's time went.")
    explanation = SerializerMethodField()
    advice = SerializerMethodField(help_text="What to try.")
    detail = CharField()
    response_excerpt = CharField()

    def get_explanation(self, attempt: Attempt) -> str:
        return str(Reason(attempt.reason).label)

    def get_advice(self, attempt: Attempt) -> str:
        return Reason(attempt.reason).advice


class WebhookResend(Resource):
    id = IntegerField()
    subscription = IntegerField(source="subscription_id")
    since = Instant(allow_null=True)
    until = Instant()
    is_backfill = BooleanField(help_text="It sends past events, and not what is missing.")
    total = IntegerField(help_text="How many it found to send.")
    is_total_final = BooleanField(help_text="False while a long backfill is still finding more.")
    queued = IntegerField(help_text="How many of them it has put on the queue.")
    lacking = WebhookLacking(many=True, help_text="What a backfill leaves out.")
    created_at = Instant()
    finished_at = Instant(allow_null=True, help_text="When the last one was queued.")


class WebhookProgress(Resource):
    arrived = IntegerField(help_text="By push or by polling.")
    failed = IntegerField()
    cleared = IntegerField(help_text="Of those that failed: they were taken off the queue.")
    settling = BooleanField(help_text="Some of the cleared may be in flight, and yet arrive.")
    waiting = IntegerField()
    stopped = BooleanField(help_text="What waits is held by a paused or disabled URL.")
    done = BooleanField(help_text="None waits, and no more will be queued.")


class WebhookResendWithProgress(WebhookResend):
    progress = WebhookProgress()


class WebhookHistoryEntry(Resource):
    id = IntegerField()
    tenant = CharField(source="tenant.key")
    subscription = IntegerField(source="subscription_id", allow_null=True)
    action = CharField(help_text="Such as `created` or `rotated_secret`.")
    message = CharField()
    actor_kind = Word("WebhookActorKind", lambda: ActorKind.values)
    actor_name = CharField()
    via = CharField(help_text="`admin`, `portal`, `api`, or empty.")
    created_at = Instant()


class WebhookProfileInfo(Resource):
    name = CharField()
    description = CharField()
    polling = BooleanField()
    guide = CharField(allow_null=True, help_text="The URL of its guide, if the site serves one.")

    def get_fields(self) -> dict[str, Any]:
        # As an attribute, this field would hide the serializer's own `label`.
        return {**super().get_fields(), "label": CharField()}


class WebhookEventType(Resource):
    name = CharField()
    description = CharField()
    profiles = ListField(child=CharField(), help_text="The profiles that carry it.")
    versions = ListField(child=CharField(), help_text="Oldest first. Empty if it has none.")
    schema = JSONField(help_text="The JSON Schema of its data.")
    example = JSONField()


class WebhookSourceAddresses(Resource):
    addresses = ListField(child=CharField(), help_text="Empty if the site publishes none.")
