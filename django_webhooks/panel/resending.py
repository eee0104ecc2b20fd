"""Sending chosen deliveries or a test event by hand, and following the result."""

from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.utils.http import urlencode
from django.utils.translation import gettext as _

from django_webhooks.access import verbs
from django_webhooks.models import Delivery
from django_webhooks.panel.pages import Page, SubscriptionPage, find, parse_key
from django_webhooks.panel.rows import load_rows, seconds_to_refresh

# Their ids travel in a URL.
MAX_FOLLOWED = 50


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
        verbs.resend(self.actor, self.chosen)
        ids = ",".join(delivery.uuid.hex for delivery in self.chosen[:MAX_FOLLOWED])
        query = urlencode({"ids": ids, "list": request.GET.urlencode()})
        return HttpResponseRedirect(f"{self.mount.url('delivery_resent')}?{query}")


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
            refresh=seconds_to_refresh(rows),
        )
