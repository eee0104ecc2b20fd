"""The frame of the panel's own pages."""

from collections.abc import Sequence
from typing import Any, ClassVar
from uuid import UUID

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.utils.decorators import method_decorator
from django.utils.translation import gettext as _
from django.views import View
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables

from django_webhooks.access.history import History
from django_webhooks.admin.base import PanelAdmin, scope_of
from django_webhooks.conf import conf
from django_webhooks.encryption import MissingKey
from django_webhooks.models import SpentTicket, Subscription, clock
from django_webhooks.models.ticket import is_current


class Page(View):
    model_admin: PanelAdmin = None  # type: ignore[assignment]
    # Each names a `has_…_permission` method of the admin. Every page needs "view" as well.
    permissions: ClassVar[Sequence[str]] = ()
    template: ClassVar[str]

    @method_decorator([sensitive_post_parameters(), sensitive_variables()])
    def dispatch(self, request: HttpRequest, **kwargs: Any) -> Any:
        if not self.model_admin.may(request, "view", *self.permissions):
            raise PermissionDenied
        request.current_app = self.model_admin.admin_site.name
        self.scope, self.history = scope_of(request), History(request.user)
        self.back_url = self.model_admin.url("changelist")
        try:
            self.load(**kwargs)
            return super().dispatch(request)
        except ValidationError as error:
            messages.error(request, " ".join(error.messages))
        except MissingKey:
            messages.error(
                request, _("A saved value cannot be decrypted. Tell the site's operator.")
            )
        return HttpResponseRedirect(self.back_url)

    def load(self, **kwargs: Any) -> None:
        """Finds what the URL names."""

    def render(self, title: str, template: str = "", **context: Any) -> HttpResponse:
        admin = self.model_admin
        context = {
            **admin.admin_site.each_context(self.request),
            **admin.panel_context(self.request),
            "opts": admin.opts,
            "title": title,
            "back_url": self.back_url,
            **context,
        }
        name = f"admin/django_webhooks/{template or self.template}.html"
        return TemplateResponse(self.request, name, context)

    def go_back(self, message: str) -> HttpResponse:
        messages.success(self.request, message)
        return HttpResponseRedirect(self.back_url)

    def issue_ticket(self) -> str:
        """Good for one POST, so that reloading its answer does and shows nothing again."""
        return clock.new_id().hex

    def spend_ticket(self) -> None:
        try:
            ticket = UUID(self.request.POST.get("ticket", ""))
        except ValueError:
            ticket = None
        if not ticket or not is_current(ticket):
            raise ValidationError(_("This form has expired, so nothing was done. Open it again."))
        if not SpentTicket.objects.spend(ticket):
            raise ValidationError(
                _("This form was already sent, so nothing was done again. A secret is shown once.")
            )


class SubscriptionPage(Page):
    needs_profile: ClassVar[bool] = True
    subscription: Subscription

    def load(self, **kwargs: Any) -> None:
        self.about(self.model_admin.find(self.request, kwargs["object_id"]))
        if self.needs_profile and self.subscription.profile not in conf.profiles:
            raise ValidationError(_("This cannot be done until the profile is back."))

    def about(self, subscription: Subscription) -> None:
        self.subscription = subscription
        self.back_url = self.model_admin.url("change", subscription)

    def render(self, title: str, template: str = "", **context: Any) -> HttpResponse:
        subscription = getattr(self, "subscription", None)
        return super().render(title, template, subscription=subscription, **context)

    def show_secrets(self, title: str, **values: Any) -> HttpResponse:
        """The one place where a secret is written: the answer to the POST that asked for it."""
        return self.render(title, "secret", **values)


def blame(form: forms.Form, error: ValidationError) -> None:
    """Shows an operation's refusal at its field, or on top if the form has no such field."""
    for name, errors in error.update_error_dict({}).items():
        form.add_error(name if name in form.fields else None, errors)
