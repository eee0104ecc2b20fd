"""What requests carry. These check types; `django_webhooks.subscriptions` checks the values.

Class names become schema components, so their prefix keeps them apart from the host's own.
"""

from typing import Any

from rest_framework import serializers

from django_webhooks.api.fields import Body, RangeEnd, Word
from django_webhooks.conf import conf
from django_webhooks.models import Mode
from django_webhooks.subscriptions import MASK


def _text(help_text: str, **options: Any) -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, help_text=help_text, **options)


class WebhookSubscriptionChanges(Body):
    url = _text("An https:// URL. Only the POLLING mode can do without.", allow_null=True)
    mode = Word("WebhookMode", lambda: Mode.values, required=False)
    events = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="Event types, or patterns such as `order.*`. At first, `*`.",
    )
    description = _text("A name for people to read.")
    headers = serializers.DictField(
        child=serializers.CharField(allow_blank=True),
        required=False,
        allow_null=True,
        help_text=f"All the extra headers. The value `{MASK}` keeps the one that is stored.",
    )
    max_in_flight = serializers.IntegerField(
        required=False, help_text="The most requests that may be open at once."
    )
    rate_limit = serializers.IntegerField(
        required=False, allow_null=True, help_text="The most requests a second, or null."
    )
    ordered = serializers.BooleanField(
        required=False, help_text="Later events wait while an earlier one is being retried."
    )
    contact_email = _text("Who is warned when deliveries fail.")
    language = _text("The language of those warnings, such as `pt-br`.")


class WebhookNewSubscription(WebhookSubscriptionChanges):
    tenant = _text(
        "The tenant's key. Optional for a user who manages just one.",
        allow_null=True,
        trim_whitespace=False,
    )
    profile = Word("WebhookProfile", lambda: conf.profiles, required=False)


class WebhookRotation(Body):
    revoke = serializers.BooleanField(
        required=False, help_text="Stop signing with the old secret at once, with no overlap."
    )


class WebhookTimeRange(Body):
    since = RangeEnd()
    until = RangeEnd(required=False, allow_null=True, help_text="Now, if left out.")
