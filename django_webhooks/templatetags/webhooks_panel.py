"""The template tags and filters of the panel."""

from datetime import datetime, timedelta
from math import ceil, floor
from typing import Any

from django import template
from django.urls import NoReverseMatch, reverse
from django.utils.formats import date_format, number_format
from django.utils.html import format_html
from django.utils.timesince import timesince
from django.utils.timezone import localtime
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from django_webhooks import registry
from django_webhooks.conf import conf
from django_webhooks.events import filters
from django_webhooks.models import Delivery, Endpoint, Mode, State, Status, Subscription, clock
from django_webhooks.panel.conditions import Row, rows_of
from django_webhooks.transport import Reason

register = template.Library()

CHART_HEIGHT, BAR_PITCH, MIN_BAR_HEIGHT = 100, 10, 3
TONES: dict[str, str] = {
    State.HEALTHY: "good",
    State.FAILING: "warning",
    State.DISABLED: "bad",
    Status.DELIVERED: "good",
    Status.PENDING: "warning",
    Status.FAILED: "bad",
}


@register.simple_tag(takes_context=True)
def panel_url(context: template.Context, name: str, *args: Any) -> str:
    """A page's URL, on the site that is showing this one."""
    return str(context["mount"].url(name, *args))


def optional_url(name: str, *args: Any) -> str:
    """Empty unless the host serves it."""
    try:
        return reverse(name, args=args)
    except NoReverseMatch:
        return ""


@register.filter
def polls(subscription: Subscription) -> bool:
    """Whether to mention polling: the profile has it, and it is served here or already in use."""
    profile = conf.profiles.get(subscription.profile)
    served = optional_url("django_webhooks_polling:token")
    return bool(profile and profile.polling and (served or subscription.mode != Mode.WEBHOOK))


@register.filter
def conditions(subscription: Subscription) -> list[Row]:
    return rows_of(subscription.filter)


@register.filter
def filter_warnings(subscription: Subscription) -> list[str]:
    return filters.warnings(subscription)


@register.filter
def moment(value: datetime) -> str:
    local = localtime(value)
    return f"{date_format(local, 'SHORT_DATE_FORMAT')} {local:%H:%M:%S}"


@register.filter
def ago(value: datetime) -> str:
    if clock.now() - value < timedelta(minutes=1):
        return _("just now")
    return _("%s ago") % timesince(value, depth=1)


@register.filter
def capped(count: int, cap: int) -> str:
    shown = number_format(min(count, cap), force_grouping=True)
    return f"{shown}+" if count > cap else shown


@register.filter
def percent(share: float | None) -> str:
    # Rounded down, so that 100% means that nothing failed.
    return "—" if share is None else f"{floor(round(share * 100, 6))}%"


@register.filter
def reason(value: str) -> Reason:
    return Reason(value)


@register.filter
def event_label(name: str) -> str:
    declared = registry.declarations.get(name)
    return str(declared.label) if declared else ""


@register.filter
def event_title(delivery: Delivery) -> str:
    type_ = delivery.event.type
    return _("Test event") if delivery.is_test else event_label(type_) or type_


@register.filter
def last_answer(delivery: Any) -> str:
    """Of a delivery that `panel.rows.load_rows` loaded."""
    if delivery.acknowledged_at and not delivery.delivered_at:
        return _("Received by polling")
    if not delivery.latest_attempts:
        return ""
    attempt, count = delivery.latest_attempts[0], delivery.attempt_count
    facts = [ngettext("%d attempt", "%d attempts", count) % count]
    if attempt.status_code:
        facts.insert(0, f"HTTP {attempt.status_code}")
    words = "" if attempt.succeeded else Reason(attempt.reason).label
    return format_html("{} <small>{}</small>", words, " · ".join(facts))


@register.filter
def health_badge(subscription: Subscription) -> str:
    if not subscription.pushes:
        return _badge(_("Polling only"))
    state = subscription.endpoint.state
    return _badge(state.label, TONES.get(state, ""))


@register.filter
def status_badge(delivery: Delivery) -> str:
    """With the profile's own name for the state, where it has one."""
    status = Status(delivery.status)
    if delivery.is_test and status == Status.FAILED:
        return _badge(_("Test failed"))
    badge = _badge(status.label, TONES.get(status, ""))
    if delivery.state != status:
        return format_html('{} <code class="wh-state">{}</code>', badge, delivery.state)
    return badge


@register.filter
def actor_caption(entry: Any) -> str:
    """How the actor of an audit entry came in."""
    kinds = {"api_key": _("API key"), "portal_link": _("Portal link")}
    ways = {"admin": _("In the admin"), "portal": _("In the portal"), "api": _("Through the API")}
    return kinds.get(entry.actor_kind) or ways.get(entry.via, "")


@register.inclusion_tag("django_webhooks/panel/parts/chart.html")
def activity_chart(endpoint: Endpoint) -> dict[str, Any]:
    hours = endpoint.activity
    peak = max(hour.successes + hour.failures for hour in hours)

    def height(count: int) -> int:
        # One failure among thousands of successes must still be seen.
        room = CHART_HEIGHT - 2 * MIN_BAR_HEIGHT
        return count and max(MIN_BAR_HEIGHT, ceil(count * room / peak))

    bars = [
        {
            "hour": hour,
            "x": index * BAR_PITCH,
            "good_y": CHART_HEIGHT - height(hour.successes),
            "good_height": height(hour.successes),
            "bad_y": CHART_HEIGHT - height(hour.successes) - height(hour.failures),
            "bad_height": height(hour.failures),
        }
        for index, hour in enumerate(hours)
    ]
    return {
        "bars": bars,
        "width": len(hours) * BAR_PITCH,
        "height": CHART_HEIGHT,
        "peak": peak,
        "successes": sum(hour.successes for hour in hours),
        "failures": sum(hour.failures for hour in hours),
    }


def _badge(text: object, tone: str = "") -> str:
    return format_html('<span class="wh-badge wh-{}">{}</span>', tone or "neutral", text)
