"""Sending chosen deliveries or a test event by hand, and following the result."""

from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.utils.http import urlencode
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from django_webhooks.access import verbs
from django_webhooks.models import Delivery
from django_webhooks.panel.pages import Page, SubscriptionPage, find, parse_key
from django_webhooks.panel.rows import load_rows, seconds_to_refresh
from django_webhooks.templatetags.webhooks_panel import event_title

# Their ids travel in a URL.
MAX_FOLLOWED = 50
MAX_NAMED = 3


class TestEventPage(SubscriptionPage):
    permissions = ("change_subscription",)

    def post(self, request: HttpRequest) -> HttpResponse:
        self.once()
        delivery = verbs.send_test(self.actor, self.subscription, type=request.POST.get("type"))
        if not self.can("view_delivery"):
            return self.go_back(_("The test event is on its way."))
        return self.go_to("delivery_change", delivery.uuid)


class DeliveryPage(Page):
    parent = "delivery_changelist"

    def load(self, **kwargs: Any) -> None:
        own = self.actor.deliveries(None).select_related(
            "event", "tenant", "subscription__endpoint"
        )
        self.delivery = find(own, kwargs["object_id"], "uuid")
        self.focus(self.delivery.tenant)
        # The filters of the list that led here, for the way back.
        self.list_query = QueryDict(self.request.GET.get("list", "")).urlencode()
        self.back_url = self.mount.url("delivery_change", self.delivery.uuid)
        if self.list_query:
            self.back_url += "?" + urlencode({"list": self.list_query})


class ResendPage(DeliveryPage):
    permissions = ("view_delivery", "resend_delivery")

    def post(self, request: HttpRequest) -> HttpResponse:
        self.once()
        verbs.resend(self.actor, [self.delivery])
        return HttpResponseRedirect(self.back_url)


class ResendAction(Page):
    permissions = ResendPage.permissions

    def load(self, **kwargs: Any) -> None:
        self.chosen = list(kwargs["queryset"])
        self.back_url = self.request.get_full_path()

    def post(self, request: HttpRequest) -> HttpResponse:
        self.once()
        rows = load_rows(self.chosen)
        pushed = [delivery for delivery in rows if delivery.subscription.pushes]
        polled = [delivery for delivery in rows if not delivery.subscription.pushes]
        if not pushed:
            raise ValidationError(_why_left_out(polled))
        verbs.resend(self.actor, pushed)
        if polled:
            self.mount.say("warning", _why_left_out(polled))
        ids = ",".join(delivery.uuid.hex for delivery in pushed[:MAX_FOLLOWED])
        query = urlencode({"ids": ids, "list": request.GET.urlencode()})
        return HttpResponseRedirect(f"{self.mount.url('delivery_resent')}?{query}")


def _why_left_out(polled: list[Delivery]) -> str:
    names = [
        f"{delivery.event.caption or event_title(delivery)} ({delivery.subscription})"
        for delivery in polled[:MAX_NAMED]
    ]
    if len(polled) > MAX_NAMED:
        names.append("…")
    message = ngettext(
        "%(count)d delivery was not resent, because its subscription only polls: %(names)s",
        "%(count)d deliveries were not resent, because their subscription only polls: %(names)s",
        len(polled),
    )
    return message % {"count": len(polled), "names": ", ".join(names)}


class ResentPage(Page):
    permissions = ("view_delivery",)
    template = "resent"
    parent = "delivery_changelist"

    def get(self, request: HttpRequest) -> HttpResponse:
        texts = request.GET.get("ids", "").split(",")[:MAX_FOLLOWED]
        ids = [uuid for text in texts if (uuid := parse_key(Delivery, text, "uuid"))]
        rows = load_rows(self.actor.deliveries().filter(uuid__in=ids).newest_first())
        return self.render(
            _("Resent deliveries"),
            back_url=f"{self.back_url}?{QueryDict(request.GET.get('list', '')).urlencode()}",
            back_label=_("Deliveries"),
            deliveries=rows,
            several_tenants=self.name_tenants(rows),
            refresh=seconds_to_refresh(rows),
        )
