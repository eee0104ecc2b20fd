"""What requests carry. These check types; `django_webhooks.subscriptions` checks the values.

Class names become schema components, so their prefix keeps them apart from the host's own.
"""

from typing import Any

from rest_framework import serializers

from django_webhooks.api.fields import Body, Moment, Word
from django_webhooks.conf import conf
from django_webhooks.models import Mode, Role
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


class WebhookOfTenant(Body):
    tenant = _text(
        "The tenant's key. Optional for a caller who has just one.",
        allow_null=True,
        trim_whitespace=False,
    )


class WebhookNewSubscription(WebhookSubscriptionChanges, WebhookOfTenant):
    profile = Word("WebhookProfile", lambda: conf.profiles, required=False)


class WebhookRotation(Body):
    revoke = serializers.BooleanField(
        required=False, help_text="Stop signing with the old secret at once, with no overlap."
    )


class WebhookRecovery(Body):
    since = Moment(required=False, allow_null=True, help_text="From the start, if left out.")
    until = Moment(required=False, allow_null=True, help_text="Now, if left out.")
    dismissed = serializers.BooleanField(
        required=False, help_text="Also what was missing when the queue was last cleared."
    )
    reactivate = serializers.BooleanField(
        required=False,
        help_text="Also lift a disabling. All that waits on the URL then goes, whatever the range.",
    )


class WebhookNewToken(WebhookOfTenant):
    role = Word("WebhookRole", lambda: Role.values, required=False, help_text="At first, manager.")
    name = _text("Who the history will show.")
    expires_at = Moment(required=False, allow_null=True)
