"""Resending what is missing: a preview, then the progress until nothing waits."""

from datetime import datetime
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from django_webhooks import deliveries
from django_webhooks.access import verbs
from django_webhooks.models import Mode, clock
from django_webhooks.panel.filters import MAX_CHOICES
from django_webhooks.panel.forms import Form, redrawing
from django_webhooks.panel.pages import SubscriptionPage, blame, find
from django_webhooks.panel.rows import REFRESH_SECONDS, SLOW_REFRESH_SECONDS, load_rows

MAX_ROWS_SHOWN = 50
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
    dismissed = forms.BooleanField(
        label=gettext_lazy("Also send what “Clear queue” dismissed"),
        required=False,
        widget=redrawing(forms.CheckboxInput()),
    )


class RecoveryPage(SubscriptionPage):
    permissions = ("resend_delivery",)
    template = "recovery"

    def prepare(self) -> None:
        super().prepare()
        self.subscription.require_push()
        disabled = bool(self.subscription.endpoint.disabled_at)
        self.reactivate = disabled and self.can("change_subscription")

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.preview(RangeForm(request.GET))

    def post(self, request: HttpRequest) -> HttpResponse:
        form = RangeForm(request.POST)
        if "redraw" in request.POST:
            return self.preview(form)
        self.once()
        missing = self.count(form)
        if missing is None or request.POST.get("previewed") != self.summary(form, missing):
            return self.show(form, missing, is_stale=missing is not None)
        job = verbs.resend_failed(
            self.actor, self.subscription, reactivate=self.reactivate, **form.cleaned_data
        )
        if not job.total:
            return self.go_back(
                _("Reactivated. Nothing was missing.")
                if self.reactivate
                else _("Nothing is missing")
            )
        return self.go_to("delivery_progress", job.pk)

    def count(self, form: RangeForm) -> deliveries.Missing | None:
        """None if the form has errors."""
        if form.is_valid():
            try:
                return deliveries.missing(
                    self.subscription, reactivate=self.reactivate, **form.cleaned_data
                )
            except ValidationError as error:
                blame(form, error)
        return None

    def summary(self, form: RangeForm, missing: deliveries.Missing) -> str:
        """Travels with the preview. If it has changed by the POST, the preview is shown again.

        What waits is left out: new events keep joining it, and the page says that they go too.
        """
        facts = [*form.cleaned_data.values(), self.reactivate, missing.failed, missing.cleared]
        return "|".join(map(str, facts))

    def preview(self, form: RangeForm) -> HttpResponse:
        return self.show(form, self.count(form))

    def show(
        self, form: RangeForm, missing: deliveries.Missing | None, is_stale: bool = False
    ) -> HttpResponse:
        return self.render(
            _("Reactivate and resend") if self.reactivate else _("Resend what is missing"),
            form=form,
            missing=missing,
            previewed="" if missing is None else self.summary(form, missing),
            is_stale=is_stale,
            reactivate=self.reactivate,
            endpoint=self.subscription.endpoint,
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
        pace = SLOW_REFRESH_SECONDS if progress.stopped else REFRESH_SECONDS
        return self.render(
            _("Resend what is missing"),
            job=self.job,
            progress=progress,
            endpoint=self.subscription.endpoint,
            deliveries=load_rows(self.job.deliveries().order_by("pk")[:MAX_ROWS_SHOWN]),
            refresh=0 if progress.done else pace,
        )
