"""Rotating and revealing. Each asks first, and answers once."""

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from django_webhooks import subscriptions
from django_webhooks.admin.pages import SubscriptionPage
from django_webhooks.models import clock


class RotateSecretPage(SubscriptionPage):
    permissions = ("change",)
    template = "confirm_rotate"

    def get(self, request: HttpRequest) -> HttpResponse:
        overlap = self.subscription.get_profile().secret_overlap
        return self.render(
            _("Rotate the secret?"),
            ticket=self.issue_ticket(),
            affected=subscriptions.sharing_secret(self.subscription).order_by("pk"),
            overlap_ends=overlap and clock.now() + overlap,
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        self.spend_ticket()
        secret = subscriptions.rotate_secret(self.subscription, revoke="revoke" in request.POST)
        self.history.rotated_secret(self.subscription)
        return self.show_secrets(_("New secret"), secret=secret)


class RevealSecretPage(SubscriptionPage):
    permissions = ("reveal",)
    template = "confirm_reveal"

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.render(_("Reveal the secret?"), ticket=self.issue_ticket())

    def post(self, request: HttpRequest) -> HttpResponse:
        self.spend_ticket()
        secret = subscriptions.reveal_secret(self.subscription)
        self.history.revealed_secret(self.subscription)
        return self.show_secrets(_("Current secret"), secret=secret, revealed=True)


class RotateCredentialsPage(SubscriptionPage):
    permissions = ("change",)
    template = "confirm_credentials"

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.render(_("Rotate the polling credentials?"), ticket=self.issue_ticket())

    def post(self, request: HttpRequest) -> HttpResponse:
        self.spend_ticket()
        credentials = subscriptions.rotate_credentials(self.subscription)
        self.history.rotated_credentials(self.subscription)
        return self.show_secrets(_("New polling credentials"), **credentials._asdict())
