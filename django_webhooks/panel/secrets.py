"""Rotating and revealing. Each asks first, and answers once."""

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from django_webhooks import subscriptions
from django_webhooks.access import verbs
from django_webhooks.models import Subscription, clock
from django_webhooks.panel.pages import Copyable, SubscriptionPage


def secret_values(subscription: Subscription, secret: str | None) -> list[Copyable]:
    label = _("Public key") if subscription.get_profile().has_public_key else _("Webhook secret")
    hint = _("Your system uses it to check that an event came from us.")
    return [Copyable("secret", label, secret, hint)] if secret else []


def credential_values(client_id: str, client_secret: str) -> list[Copyable]:
    hint = _("With these two, your system fetches events by polling.")
    return [
        Copyable("client-id", "client_id", client_id),
        Copyable("client-secret", "client_secret", client_secret, hint),
    ]


def how_to_get_a_secret() -> str:
    return _("If you did not see the secret, open the subscription and use “Rotate secret”.")


class RotateSecretPage(SubscriptionPage):
    permissions = ("change_subscription",)
    template = "confirm_rotate"

    def get(self, request: HttpRequest) -> HttpResponse:
        overlap = self.subscription.get_profile().secret_overlap
        return self.render(
            _("Rotate the secret?"),
            affected=subscriptions.sharing_secret(self.subscription).order_by("pk"),
            overlap_ends=overlap and clock.now() + overlap,
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        self.once(how_to_get_a_secret())
        secret = verbs.rotate_secret(self.actor, self.subscription, revoke="revoke" in request.POST)
        return self.show_once(_("New secret"), secret_values(self.subscription, secret))


class RevealSecretPage(SubscriptionPage):
    permissions = ("reveal_secret",)
    template = "confirm_reveal"

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.render(_("Reveal the secret?"))

    def post(self, request: HttpRequest) -> HttpResponse:
        self.once(_("If you did not see the secret, use “Reveal secret” again."))
        values = secret_values(
            self.subscription, verbs.reveal_secret(self.actor, self.subscription)
        )
        return self.show_once(_("Current secret"), values, revealed=True)


class RotateCredentialsPage(SubscriptionPage):
    permissions = ("change_subscription",)
    template = "confirm_credentials"

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.render(_("Rotate the polling credentials?"))

    def post(self, request: HttpRequest) -> HttpResponse:
        self.once(_("If you did not see the client_secret, use “Rotate credentials” again."))
        credentials = verbs.rotate_credentials(self.actor, self.subscription)
        return self.show_once(_("New polling credentials"), credential_values(*credentials))


class ReplaceSecretsPage(SubscriptionPage):
    permissions = ("change_subscription",)
    template = "confirm_replace"

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.render(
            _("Replace the leaked secrets?"),
            affected=subscriptions.sharing_secret(self.subscription).order_by("pk"),
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        self.once(_("If you did not see the new ones, use “Replace leaked secrets” again."))
        new = verbs.replace_secrets(self.actor, self.subscription)
        values = secret_values(self.subscription, new.secret)
        if new.client_id and new.client_secret:
            values += credential_values(new.client_id, new.client_secret)
        return self.show_once(_("New secrets"), values)
