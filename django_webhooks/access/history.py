"""Who did what, in the same words whether through the panel or the API."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.apps import apps
from django.db.models import Model
from django.utils.timezone import get_current_timezone
from django.utils.translation import gettext as _

from django_webhooks import subscriptions
from django_webhooks.models import BulkResend, Delivery, Subscription

logger = logging.getLogger("django_webhooks.history")

MAX_IDS_NAMED = 10
# The admin's action flags. Its models cannot be imported unless it is installed.
ADDITION, CHANGE, DELETION = 1, 2, 3
_VERBS = {ADDITION: "added", CHANGE: "changed", DELETION: "deleted"}


@dataclass(frozen=True)
class History:
    """Writes one user's deeds to the admin's history, which keeps them for good."""

    user: Any
    prefix: str = ""

    def record(self, obj: Model, message: str, action: int = CHANGE) -> None:
        """Put no secret in `message`."""
        logger.info(
            "User %s %s %s %s.", self.user.pk, _VERBS[action], obj._meta.label_lower, obj.pk
        )
        if apps.is_installed("django.contrib.admin"):
            entries: Any = apps.get_model("admin", "LogEntry").objects
            entries.log_actions(self.user.pk, [obj], action, self.prefix + message)

    def created(self, subscription: Subscription) -> None:
        self.record(subscription, _("Created the subscription."), ADDITION)

    def changed(
        self, subscription: Subscription, fields: Iterable[str], outcome: subscriptions.Changed
    ) -> None:
        said = []
        if names := ", ".join(fields):
            said.append(_("Changed: %s.") % names)
        if outcome.secret and subscription.get_profile().rotates_with_url:
            said.append(_("Saved the URL, which rotated the secret."))
        if said:
            self.record(subscription, " ".join(said))

    def deleted(self, subscription: Subscription) -> None:
        self.record(subscription, _("Deleted the subscription."), DELETION)

    def paused(self, subscription: Subscription) -> None:
        self.record(subscription, _("Paused sending."))

    def resumed(self, subscription: Subscription) -> None:
        self.record(subscription, _("Resumed sending."))

    def reactivated(self, subscription: Subscription) -> None:
        self.record(subscription, _("Reactivated."))

    def cleared_queue(self, subscription: Subscription, count: int) -> None:
        self.record(subscription, _("Cleared the queue. Events taken off it: %d.") % count)

    def reactivated_and_resent(self, subscription: Subscription, count: int) -> None:
        self.record(subscription, _("Reactivated and resent. Events queued: %d.") % count)

    def resent(self, deliveries: Iterable[Delivery]) -> None:
        ids = defaultdict(list)
        for delivery in deliveries:
            ids[delivery.subscription_id].append(str(delivery.uuid))
        for subscription in Subscription.objects.filter(pk__in=ids):
            own = ids[subscription.pk]
            named = own[:MAX_IDS_NAMED] + ["…"] * (len(own) > MAX_IDS_NAMED)
            values = {"count": len(own), "ids": ", ".join(named)}
            self.record(subscription, _("Resent deliveries (%(count)d): %(ids)s") % values)

    def resent_failed(self, job: BulkResend) -> None:
        since = job.since.astimezone(get_current_timezone()).isoformat(" ", "minutes")
        message = _("Resent what failed since %(since)s. Deliveries: %(count)d.")
        self.record(job.subscription, message % {"since": since, "count": job.total})

    def sent_test(self, subscription: Subscription) -> None:
        self.record(subscription, _("Sent a test event."))

    def rotated_secret(self, subscription: Subscription) -> None:
        for affected in subscriptions.sharing_secret(subscription):
            self.record(affected, _("Rotated the secret."))

    def revealed_secret(self, subscription: Subscription) -> None:
        self.record(subscription, _("Revealed the secret."))

    def rotated_credentials(self, subscription: Subscription) -> None:
        self.record(subscription, _("Rotated the polling credentials."))
