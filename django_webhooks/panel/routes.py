"""Every page, by its URL name. A name's first word is its section, and paths are within that."""

from django_webhooks.panel import (
    backfill,
    deliveries,
    editing,
    events,
    history,
    keys,
    queue_actions,
    recovery,
    resending,
    secrets,
    subscriptions,
    tenants,
)
from django_webhooks.panel.pages import Page

ROUTES: dict[str, tuple[str, type[Page]]] = {
    "subscription_changelist": ("", subscriptions.SubscriptionList),
    "subscription_add": ("add/", editing.AddPage),
    "subscription_change": ("<object_id>/change/", subscriptions.OverviewPage),
    "subscription_edit": ("<object_id>/edit/", editing.EditPage),
    "subscription_url": ("<object_id>/url/", editing.URLPage),
    "subscription_delete": ("<object_id>/delete/", editing.DeletePage),
    "subscription_history": ("<object_id>/history/", history.SubscriptionHistory),
    "subscription_rotate_secret": ("<object_id>/rotate-secret/", secrets.RotateSecretPage),
    "subscription_reveal_secret": ("<object_id>/reveal-secret/", secrets.RevealSecretPage),
    "subscription_rotate_credentials": (
        "<object_id>/rotate-credentials/",
        secrets.RotateCredentialsPage,
    ),
    "subscription_replace_secrets": ("<object_id>/replace-secrets/", secrets.ReplaceSecretsPage),
    "subscription_clear_queue": ("<object_id>/clear-queue/", queue_actions.ClearQueuePage),
    "subscription_reactivate": ("<object_id>/reactivate/", recovery.RecoveryPage),
    "subscription_backfill": ("<object_id>/past-events/", backfill.BackfillPage),
    "subscription_pause": ("<object_id>/pause/", queue_actions.PausePage),
    "subscription_resume": ("<object_id>/resume/", queue_actions.ResumePage),
    "subscription_test": ("<object_id>/test/", resending.TestEventPage),
    "delivery_changelist": ("", deliveries.DeliveryList),
    "delivery_resent": ("resent/", resending.ResentPage),
    "delivery_resend_failed": ("resend-failed/", recovery.ChooseSubscriptionPage),
    "delivery_progress": ("resend-failed/<int:job_id>/", recovery.ProgressPage),
    "delivery_change": ("<object_id>/change/", deliveries.AttemptsPage),
    "delivery_resend": ("<object_id>/resend/", resending.ResendPage),
    "event_changelist": ("", events.EventList),
    "event_change": ("<object_id>/change/", events.EventPage),
    "event_send": ("<object_id>/send/", events.SendPage),
    "tenant_changelist": ("", tenants.TenantList),
    "tenant_add": ("add/", tenants.AddTenantPage),
    "tenant_change": ("<object_id>/change/", tenants.MembersPage),
    "tenant_remove_member": ("<object_id>/members/<user_id>/remove/", tenants.RemoveMemberPage),
    "tenant_keys": ("<object_id>/keys/", keys.KeyList),
    "tenant_revoke_key": ("<object_id>/keys/<key_id>/revoke/", keys.RevokeKeyPage),
    "tenant_links": ("<object_id>/links/", keys.LinkList),
    "tenant_revoke_link": ("<object_id>/links/<link_id>/revoke/", keys.RevokeLinkPage),
    "tenant_history": ("<object_id>/history/", history.TenantHistory),
}


def section_of(name: str) -> str:
    return name.partition("_")[0]
