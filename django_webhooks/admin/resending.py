"""Sending by hand, and the pages that follow it until the result is there."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404
from django.utils.timezone import localtime
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from django_webhooks import deliveries
from django_webhooks.admin.filters import subscription_choices
from django_webhooks.admin.pages import Page, SubscriptionPage, blame
from django_webhooks.admin.rows import is_draining, load_rows
from django_webhooks.models import AT_ONCE, BulkResend, Delivery, Mode, clock

# Their ids travel in a URL.
MAX_FOLLOWED = 50
EARLIEST_YEAR = 2000


class TestEventPage(SubscriptionPage):
    permissions = ("change",)

    def post(self, request: HttpRequest) -> HttpResponse:
        delivery = deliveries.send_test(self.subscription)
        self.history.sent_test(self.subscription)
        if not request.user.has_perm("django_webhooks.view_delivery"):
            return self.go_back(_("The test event is on its way."))
        return HttpResponseRedirect(self.model_admin.site_url("delivery_change", delivery.uuid))


class ResendPage(Page):
    permissions = ("resend",)

    def load(self, **kwargs: Any) -> None:
        delivery = self.model_admin.find(self.request, kwargs["object_id"])
        self.chosen = [delivery]
        self.back_url = self.model_admin.url("change", delivery)

    def post(self, request: HttpRequest) -> HttpResponse:
        deliveries.resend(self.chosen)
        self.history.resent(self.chosen)
        if len(self.chosen) == 1:
            return HttpResponseRedirect(self.model_admin.url("change", self.chosen[0]))
        ids = ",".join(delivery.uuid.hex for delivery in self.chosen[:MAX_FOLLOWED])
        return HttpResponseRedirect(f"{self.model_admin.url('resent')}?ids={ids}")


class ResendAction(ResendPage):
    def load(self, **kwargs: Any) -> None:
        self.chosen = list(kwargs["queryset"][: deliveries.MAX_SELECTION + 1])


class ResentPage(Page):
    template = "resent"

    def get(self, request: HttpRequest) -> HttpResponse:
        texts = request.GET.get("ids", "").split(",")[:MAX_FOLLOWED]
        ids = [uuid for text in texts if (uuid := self.model_admin.parse_key(text))]
        rows = load_rows(self.scope.deliveries().filter(uuid__in=ids).newest_first())
        waiting = sum(delivery.due_at == AT_ONCE for delivery in rows)
        return self.render(_("Resent deliveries"), deliveries=rows, refresh=bool(waiting))


class ResendFailedForm(forms.Form):
    subscription = forms.TypedChoiceField(label=gettext_lazy("Subscription"), coerce=int)
    since = forms.DateTimeField(
        label=gettext_lazy("Failed since"),
        widget=forms.DateTimeInput({"type": "datetime-local"}, format="%Y-%m-%dT%H:%M"),
    )

    def __init__(self, data: Any, choices: Sequence[tuple[str, str]], chosen: str) -> None:
        yesterday = localtime(clock.now() - timedelta(days=1)).replace(tzinfo=None)
        super().__init__(data, initial={"since": yesterday, "subscription": chosen})
        fields: dict[str, Any] = self.fields
        fields["subscription"].choices = [("", "---------"), *choices] if choices[1:] else choices

    def clean_since(self) -> datetime:
        since: datetime = self.cleaned_data["since"]
        if not EARLIEST_YEAR <= since.year <= clock.now().year + 1:
            raise ValidationError(_("Check the year."))
        return since


class ResendFailedPage(Page):
    permissions = ("resend",)
    template = "resend_failed"

    def load(self, **kwargs: Any) -> None:
        self.pushing = self.scope.subscriptions().exclude(mode=Mode.POLLING)
        self.chosen = self.request.POST.get("subscription") or self.request.GET.get(
            "subscription", ""
        )
        self.choices = subscription_choices(self.pushing, self.chosen)
        if not self.choices:
            raise ValidationError(_("None of your subscriptions sends webhooks."))

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.show(ResendFailedForm(None, self.choices, self.chosen))

    def post(self, request: HttpRequest) -> HttpResponse:
        form = ResendFailedForm(request.POST, self.choices, self.chosen)
        if not form.is_valid():
            return self.show(form)
        subscription = get_object_or_404(self.pushing, pk=form.cleaned_data["subscription"])
        try:
            job = deliveries.resend_failed(subscription, form.cleaned_data["since"])
        except ValidationError as error:
            blame(form, error)
            return self.show(form)
        self.history.resent_failed(job)
        return HttpResponseRedirect(self.model_admin.site_url("delivery_progress", job.pk))

    def show(self, form: ResendFailedForm) -> HttpResponse:
        return self.render(_("Resend what failed"), form=form)


class ProgressPage(Page):
    template = "progress"

    def load(self, **kwargs: Any) -> None:
        jobs = BulkResend.objects.filter(subscription__in=self.scope.subscriptions())
        self.job = get_object_or_404(
            jobs.select_related("subscription__endpoint"), pk=kwargs["job_id"]
        )

    def get(self, request: HttpRequest) -> HttpResponse:
        job, subscription = self.job, self.job.subscription
        attempts = self.scope.attempts().filter(subscription=subscription).since(job.created_at)
        tried = list(attempts.newest_first().values_list("delivery", flat=True)[:MAX_FOLLOWED])
        latest = Delivery.objects.filter(pk__in=tried).before(job.until).newest_first()
        return self.render(
            _("Resend what failed"),
            job=job,
            subscription=subscription,
            deliveries=load_rows(latest),
            refresh=bool(job.total) and (not job.finished_at or is_draining(subscription)),
        )
