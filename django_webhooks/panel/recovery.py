"""Resending what is missing: a count, then the progress until nothing waits."""

from datetime import datetime
from typing import Any, ClassVar

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.http import urlencode
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from django_webhooks import deliveries
from django_webhooks.access import verbs
from django_webhooks.models import BulkResend, Delivery, Mode, clock
from django_webhooks.models.resend import Progress
from django_webhooks.panel.filters import MAX_CHOICES
from django_webhooks.panel.forms import Form, counted_in, redrawing
from django_webhooks.panel.pages import SubscriptionPage, blame, find
from django_webhooks.panel.rows import REFRESH_SECONDS, SLOW_REFRESH_SECONDS, load_rows
from django_webhooks.subscriptions import counting

MAX_ROWS_SHOWN = 50
# Its progress takes long enough to count that it is not asked for every other second.
LARGE_JOB = 50_000
EARLIEST_YEAR = 2000


class MomentField(forms.DateTimeField):
    def __init__(self, label: Any) -> None:
        widget = forms.DateTimeInput({"type": "datetime-local"})
        super().__init__(label=label, required=False, widget=widget)

    def validate(self, value: datetime | None) -> None:
        if value and not EARLIEST_YEAR <= value.year <= clock.now().year + 1:
            raise ValidationError(_("Check the year."))


class RangeForm(Form):
    since = MomentField(gettext_lazy("From"))
    until = MomentField(gettext_lazy("Until"))


class RecoveryForm(RangeForm):
    dismissed = forms.BooleanField(
        label=gettext_lazy("Also send what “Clear queue” dismissed"),
        required=False,
        widget=redrawing(forms.CheckboxInput()),
    )


class CountThenSendPage(SubscriptionPage):
    """Counts the events of a range, and on confirmation starts a job that sends those."""

    permissions = ("resend_delivery",)
    form_class: ClassVar[type[RangeForm]]

    def count(self, **asked: Any) -> Any:
        raise NotImplementedError

    def start(self, **asked: Any) -> HttpResponse:
        raise NotImplementedError

    def show(self, counted: Any, **context: Any) -> HttpResponse:
        """`counted` is None if the form has errors."""
        raise NotImplementedError

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.preview(self.form_class(request.GET))

    def post(self, request: HttpRequest) -> HttpResponse:
        form = self.form_class(request.POST)
        if "redraw" in request.POST:
            return self.preview(form)
        if "count" in request.POST or not form.is_valid():
            return self.count_again(form)
        self.once()
        try:
            if request.POST.get("previewed") != self.summary(form):
                raise counting.outdated()
            return self.start(**form.cleaned_data, **counted_in(request.POST))
        except ValidationError as error:
            if not counting.is_outdated(error):
                raise
            self.mount.say("warning", error.messages[0])
            return self.count_again(form)

    def preview(self, form: RangeForm) -> HttpResponse:
        counted = None
        if form.is_valid():
            try:
                counted = self.count(**form.cleaned_data)
            except ValidationError as error:
                blame(form, error)
        return self.show(
            counted, form=form, previewed=self.summary(form), endpoint=self.subscription.endpoint
        )

    def count_again(self, form: RangeForm) -> HttpResponse:
        """By a redirect, since the Back button cannot return to the answer to a POST."""
        query = {name: form.data.get(name) for name in form.fields}
        query["subscription"] = self.request.GET.get("subscription")
        given = {name: value for name, value in query.items() if value}
        return HttpResponseRedirect(f"{self.request.path}?{urlencode(given)}")

    def summary(self, form: RangeForm) -> str:
        """Travels with the count. If it has changed by the POST, the page counts again."""
        is_disabled = bool(self.subscription.endpoint.disabled_at)
        return "|".join(map(str, [*form.cleaned_data.values(), is_disabled]))


class RecoveryPage(CountThenSendPage):
    template = "recovery"
    form_class = RecoveryForm

    def prepare(self) -> None:
        super().prepare()
        self.subscription.require_push()
        disabled = bool(self.subscription.endpoint.disabled_at)
        self.reactivate = disabled and self.can("change_subscription")

    def count(self, **asked: Any) -> deliveries.Missing:
        return deliveries.missing(self.subscription, reactivate=self.reactivate, **asked)

    def start(self, **asked: Any) -> HttpResponse:
        job = verbs.resend_failed(
            self.actor, self.subscription, reactivate=self.reactivate, **asked
        )
        if job.total:
            return self.go_to("delivery_progress", job.pk)
        if self.reactivate:
            return self.go_back(_("Reactivated. There was nothing to resend."))
        return self.go_back(_("There was nothing to resend."))

    def show(self, counted: deliveries.Missing | None, **context: Any) -> HttpResponse:
        return self.render(
            _("Reactivate and resend") if self.reactivate else _("Resend what is missing"),
            missing=counted,
            counted=counted,
            reactivate=self.reactivate,
            **context,
        )


class ChooseSubscriptionPage(RecoveryPage):
    """The way in from a list. It asks which subscription, if there is a choice."""

    parent = "delivery_changelist"

    def load(self, **kwargs: Any) -> None:
        pushing = self.listed.subscriptions("resend_delivery").exclude(mode=Mode.POLLING)
        pushing = pushing.select_related("endpoint", "tenant")
        if asked := self.request.GET.get("subscription"):
            self.choices = [find(self.actor.subscriptions(None), asked)]
        else:
            self.choices = list(pushing.order_by("-pk")[:MAX_CHOICES])
        if len(self.choices) == 1:
            self.about(self.choices[0])

    def prepare(self) -> None:
        if not self.choices:
            raise ValidationError(_("None of your subscriptions sends webhooks."))
        if len(self.choices) == 1:
            super().prepare()

    def get(self, request: HttpRequest) -> HttpResponse:
        if len(self.choices) == 1:
            return super().get(request)
        return self.render(
            _("Resend what is missing"),
            "choose_subscription",
            choices=self.choices,
            several_tenants=self.name_tenants(self.choices),
            back_label=_("Deliveries"),
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        return super().post(request) if len(self.choices) == 1 else self.get(request)


class ProgressPage(SubscriptionPage):
    permissions = ("view_delivery",)
    needs_profile = False
    template = "progress"

    def load(self, **kwargs: Any) -> None:
        jobs = self.actor.resends().select_related("subscription__endpoint")
        self.job = find(jobs, str(kwargs["job_id"]))
        self.about(self.job.subscription)

    def get(self, request: HttpRequest) -> HttpResponse:
        progress = self.job.progress()
        is_slow = progress.stopped or not self.subscription.pushes or self.job.total > LARGE_JOB
        pace = SLOW_REFRESH_SECONDS if is_slow else REFRESH_SECONDS
        return self.render(
            _("Send past events") if self.job.is_backfill else _("Resend what is missing"),
            job=self.job,
            progress=progress,
            exhausted=progress.failed - progress.cleared,
            endpoint=self.subscription.endpoint,
            deliveries=load_rows(_worst_first(self.job, progress)),
            refresh=0 if progress.done and not progress.settling else pace,
        )


def _worst_first(job: BulkResend, progress: Progress) -> list[Delivery]:
    """So that one failure among thousands is on the page."""
    outcomes = job.outcomes()
    groups = [
        (progress.failed - progress.cleared, outcomes["failed"] & ~outcomes["cleared"]),
        (progress.waiting, outcomes["waiting"]),
        (progress.cleared, outcomes["cleared"]),
        (progress.arrived, outcomes["arrived"]),
    ]
    rows: list[Delivery] = []
    for count, outcome in groups:
        wanted = min(count, MAX_ROWS_SHOWN - len(rows))
        rows += job.deliveries().filter(outcome).order_by("pk")[:wanted]
    # One may have moved to a later group between two queries.
    return list(dict.fromkeys(rows))
