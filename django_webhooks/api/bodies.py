"""What requests carry. These check types; `django_webhooks.subscriptions` checks the values.

Class names become schema components, so their prefix keeps them apart from the host's own.
"""

from typing import Any

from rest_framework import serializers

from django_webhooks.api.fields import Body, Moment, TextOrList, Word
from django_webhooks.conf import conf
from django_webhooks.models import Mode
from django_webhooks.subscriptions import MASK


def _text(help_text: str, **options: Any) -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, help_text=help_text, **options)


class WebhookOAuth2(Body):
    token_url = serializers.CharField()
    client_id = serializers.CharField()
    client_secret = serializers.CharField()
    scope = _text("Separated by spaces.")

    def to_internal_value(self, data: Any) -> Any:
        # `subscriptions` names a missing or unknown member, which DRF would drop.
        return serializers.DictField().run_validation(data)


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
    filter = serializers.DictField(
        required=False,
        allow_null=True,
        help_text='Lookups on the data that must all hold, such as `{"total__gte": 100}`.',
    )
    version = _text("The payload version. At first, the newest.", allow_null=True)
    metadata = serializers.DictField(
        required=False, allow_null=True, help_text="Any values of your own."
    )
    oauth2 = WebhookOAuth2(
        required=False, allow_null=True, help_text="Client credentials towards the receiver."
    )
    client_certificate = _text("One PEM text: certificate, chain and key.", allow_null=True)


class WebhookOfTenant(Body):
    tenant = _text(
        "The tenant's key. Optional for a caller who has just one.",
        allow_null=True,
        trim_whitespace=False,
    )


class WebhookNewSubscription(WebhookSubscriptionChanges, WebhookOfTenant):
    profile = Word("WebhookProfile", lambda: conf.profiles, required=False)
    secret = TextOrList(
        required=False,
        allow_null=True,
        help_text="A secret that the receiver already has, or a list with the newest first.",
    )
    external_id = _text(
        "Your own id. If the tenant has it already, that subscription is returned unchanged.",
        allow_null=True,
    )


class WebhookTestEvent(Body):
    type = _text("Send this type's example, in place of the profile's own test event.")


class WebhookSending(Body):
    subscription = serializers.IntegerField(
        min_value=0, max_value=2**63 - 1, help_text="The id of a subscription of the same tenant."
    )


class WebhookOfVersion(WebhookOfTenant):
    version = _text("A payload version. The newest, if left out.")


class WebhookOfProfile(WebhookOfVersion):
    profile = Word("WebhookProfile", lambda: conf.profiles, required=False)


class WebhookRotation(Body):
    revoke = serializers.BooleanField(
        required=False, help_text="Stop signing with the old secret at once, with no overlap."
    )


class WebhookCounted(Body):
    as_of = Moment(
        required=False, allow_null=True, help_text="From a count. What came later is left alone."
    )


class WebhookConfirmed(WebhookCounted):
    at_most = serializers.IntegerField(
        required=False,
        allow_null=True,
        min_value=0,
        help_text="That count's `total`. If there are more by now, nothing is done.",
    )


class WebhookRange(WebhookCounted):
    since = Moment(required=False, allow_null=True, help_text="From the start, if left out.")
    until = Moment(required=False, allow_null=True, help_text="Now, if left out.")


class WebhookMissingQuery(WebhookRange):
    dismissed = serializers.BooleanField(
        required=False, help_text="Also what was missing when the queue was last cleared."
    )
    reactivate = serializers.BooleanField(
        required=False,
        help_text="Also lift a disabling. What waited outside the range is left as cleared.",
    )


class WebhookRecovery(WebhookMissingQuery, WebhookConfirmed):
    pass


class WebhookBackfill(WebhookRange, WebhookConfirmed):
    pass
