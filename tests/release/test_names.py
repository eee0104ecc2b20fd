"""Every name that the manual shows, or showed in a release, can be imported."""

import re
from pkgutil import resolve_name

import pytest

from tests.test_readme import PAGES, README

RELEASED = {
    "": "ChangesField EventType InvalidEventData muted subscribe urls",
    ".access": "create_api_key grant portal_url revoke revoke_api_key revoke_portal_links "
    "user_actor verbs.pause",
    ".admin": "DeliveriesLinkMixin DeliveryAdmin SubscriptionAdmin TenantAdmin register",
    ".catalog": "urls views.page",
    ".deliveries": "resend resend_failed send_test",
    ".events": "search",
    ".listener": "Arrival Listener ensure_certificate format_arrival",
    ".metrics": "MetricsView WebhooksCollector",
    ".models": "Attempt Delivery Event Subscription Tenant",
    ".polling": "authentication.PollingAuthentication urls",
    ".portal": "urls",
    ".profiles": "InvalidSignature MeuPedido Profile SignatureScheme Standard Typedit",
    ".profiles.open_delivery": "CANCELLATION_CODES",
    ".receiving": "verify_webhook",
    ".retention": "erase_tenant",
    ".signals": "attempt_made delivery_failed subscription_disabled subscription_failing "
    "subscription_reactivated subscription_recovered",
    ".subscriptions": "clear_queue delete pause reactivate reactivate_and_resend resume "
    "reveal_secret rotate_credentials rotate_secret update",
    # django-q's tables hold these paths.
    ".tasks": "continue_resend deliver_due maintain send_notices",
    ".tenants": "key_of",
    ".testing": "Outcome Reason Sandbox",
}
IMPORT = re.compile(r"from (django_webhooks[\w.]*) import (\([^)]*\)|[\w, ]+)")
# Neither a check's id nor a file's path.
DOTTED = re.compile(r"\bdjango_webhooks(?!\.[EW]\d)(?:\.\w+)+")
TABLE_ROW = re.compile(r"^\| `(django_webhooks[\w.]*)` \| ((?:`\w+`,? )+)\|$", re.MULTILINE)
LOGGERS = {"django_webhooks.history"}


def shown_names():
    text = "\n".join(page.read_text() for page in [README, *PAGES])
    members = {
        f"{module}.{name}"
        for module, names in IMPORT.findall(text) + TABLE_ROW.findall(text)
        for name in re.findall(r"\w+", names)
    }
    return (members | set(DOTTED.findall(text))) - LOGGERS


def released_names():
    return {f"django_webhooks{m}.{name}" for m, names in RELEASED.items() for name in names.split()}


def can_import(name):
    try:
        resolve_name(name)
    except (AttributeError, ImportError):
        return False
    return True


@pytest.mark.parametrize("names", [shown_names, released_names])
def test_every_name_can_be_imported(names):
    assert len(names()) > 40
    assert sorted(name for name in names() if not can_import(name)) == []
