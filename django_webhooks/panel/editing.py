"""Creating, editing and deleting a subscription."""

from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from django_webhooks import subscriptions, tenants
from django_webhooks.access import verbs
from django_webhooks.access.choosing import find_tenant, tenant_choices
from django_webhooks.conf import conf
from django_webhooks.events import filters, wording
from django_webhooks.models import Subscription, Tenant
from django_webhooks.panel.backfill import offer_past_events
from django_webhooks.panel.pages import SubscriptionPage, blame
from django_webhooks.panel.secrets import credential_values, how_to_get_a_secret, secret_values
from django_webhooks.panel.subscription_form import (
    EditForm,
    NewSubscriptionForm,
    SubscriptionForm,
    URLForm,
)
from django_webhooks.templatetags.webhooks_panel import polls

# From this many, the menu of tenants gets a search field.
MANY_TENANTS = 30


class FormPage(SubscriptionPage):
    """A form that may make a secret, and so is honoured once."""

    template = "subscription_form"

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.show(self.form(None))

    def post(self, request: HttpRequest) -> HttpResponse:
        form = self.form(request.POST)
        if "redraw" in request.POST:
            return self.show(form)
        self.once(how_to_get_a_secret())
        if form.is_valid():
            try:
                return self.save(form)
            except ValidationError as error:
                blame(form, error)
        return self.show(form)

    def form(self, data: Any) -> Any:
        raise NotImplementedError

    def save(self, form: Any) -> HttpResponse:
        raise NotImplementedError

    def show(self, form: Any) -> HttpResponse:
        raise NotImplementedError

    def filter_context(self, form: SubscriptionForm, tenant: Tenant | None) -> dict[str, Any]:
        asked = self.request.POST.get("redraw")
        context: dict[str, Any] = {
            "filter_rows": form.drawn_rows(adds_one=asked == "row"),
            "comparisons": wording.COMPARISONS,
            "edits_filter": asked in ("row", "preview"),
            "filter_warnings": form.filter_warnings(),
        }
        if asked == "preview" and tenant and self.mount.can("view_delivery", tenant):
            context["matches"], context["filter_errors"] = form.preview(tenant.pk)
        return context

    def warn_of_filter(self, subscription: Subscription) -> None:
        for warning in filters.warnings(subscription):
            self.mount.say("warning", warning)


class AddPage(FormPage):
    permissions = ("view_subscription", "add_subscription")

    def load(self, **kwargs: Any) -> None:
        self.asked = self.request.POST or self.request.GET
        self.search = self.asked.get("tenant_search", "").replace("\0", "").strip()

    def prepare(self) -> None:
        shown = self.mount.tenant
        self.choices = [shown] if shown else tenant_choices(self.actor, search=self.search)
        self.owner = self.find_owner()
        self.offered = subscriptions.profiles_for(self.owner) if self.owner else list(conf.profiles)
        if not self.offered:
            raise ValidationError(_("No events are on offer to this tenant yet."))
        own = self.actor.subscriptions().filter(tenant=self.owner.pk if self.owner else None)
        in_use = own.order_by("-pk").values_list("profile", flat=True).first()
        candidates = (self.asked.get("profile"), in_use, *self.offered)
        self.profile = next(name for name in candidates if name in self.offered)

    def find_owner(self) -> Tenant | None:
        """The field holds `=key`, since the default tenant's key is empty."""
        if asked := self.asked.get("tenant"):
            return find_tenant(self.actor, asked.removeprefix("="))
        if not self.choices and not self.search:
            raise ValidationError(_("You belong to no tenant yet. Ask the site's operator."))
        return self.choices[0] if len(self.choices) == 1 and not self.search else None

    def post(self, request: HttpRequest) -> HttpResponse:
        if self.owner and "redraw" not in request.POST:
            return super().post(request)
        form = self.form(None)
        form.keep(request.POST)
        return self.show(form, lacks_tenant="redraw" not in request.POST)

    def form(self, data: Any) -> NewSubscriptionForm:
        return NewSubscriptionForm(data, self.profile, self.offered, self.actor.email)

    def save(self, form: NewSubscriptionForm) -> HttpResponse:
        made = verbs.subscribe(self.actor, tenant=self.owner, **form.options)
        self.about(made.subscription)
        offer_past_events(self)
        self.warn_of_filter(made.subscription)
        values = secret_values(made.subscription, made.secret)
        if made.client_id and made.client_secret and polls(made.subscription):
            values += credential_values(made.client_id, made.client_secret)
        if values:
            return self.show_once(_("Subscription created"), values)
        said = [_("Subscription created.")]
        if made.subscription.get_profile().secret_per_tenant:
            said.append(_("It signs with the secret that this tenant already has."))
            said.append(
                _("Use “Reveal secret” to see it.")
                if self.can("reveal_secret")
                else _("If you do not have it, ask an owner to reveal it, or rotate it.")
            )
        return self.go_back(" ".join(said))

    def show(self, form: NewSubscriptionForm, lacks_tenant: bool = False) -> HttpResponse:
        choices = list(self.choices)
        if self.owner and self.owner.key not in {tenant.key for tenant in choices}:
            choices.insert(0, *tenants.with_current_names([self.owner]))
        return self.render(
            _("New subscription"),
            back_label=_("Subscriptions"),
            form=form,
            owner=self.owner,
            tenants=choices,
            search=self.search,
            can_search=bool(self.search) or len(choices) >= MANY_TENANTS,
            lacks_tenant=lacks_tenant,
            **self.filter_context(form, self.owner),
        )


class EditPage(FormPage):
    permissions = ("change_subscription",)

    def form(self, data: Any) -> Any:
        return EditForm(data, self.subscription)

    def save(self, form: Any) -> HttpResponse:
        seen = self.request.POST.get("seen") or None
        changed = verbs.update(self.actor, self.subscription, seen=seen, **form.changes)
        if {"filter", "events", "version"} & set(changed.fields):
            self.warn_of_filter(self.subscription)
        if {"events", "filter", "version"} & set(changed.fields):
            offer_past_events(self)
        if changed.dropped_headers:
            message = _(
                "The URL now leads to another server, so these headers were removed: %s. "
                "Add them again if it needs them."
            )
            self.mount.say("warning", message % ", ".join(changed.dropped_headers))
        if changed.dropped_credentials:
            message = _(
                "The URL now leads to another server, so its OAuth 2.0 credentials or client "
                "certificate were removed. Add them again if it needs them."
            )
            self.mount.say("warning", message)
        if changed.secret:
            return self.show_once(_("URL saved"), secret_values(self.subscription, changed.secret))
        return self.go_back(_("Subscription saved."))

    def show(self, form: Any) -> HttpResponse:
        return self.render(
            _("Edit subscription"),
            **self.conflict_context(form),
            **self.filter_context(form, self.tenant),
        )

    def conflict_context(self, form: Any) -> dict[str, Any]:
        if form.errors:  # A refused update may have left its values on the instance.
            self.subscription.refresh_from_db()
        seen = self.request.POST.get("seen")
        conflicts = [field for field in form if form.has_error(field.name, "conflict")]
        saved = EditForm(None, self.subscription) if conflicts else None
        return {
            "form": form,
            # Once warned of a conflict, this person may save over it.
            "seen": seen if seen and not conflicts else subscriptions.snapshot(self.subscription),
            "conflicts": [(it.label, saved.current(it.name)) for it in conflicts if saved],
        }


class URLPage(EditPage):
    """For profiles where saving the URL, changed or not, rotates the secret."""

    template = "url_form"

    def prepare(self) -> None:
        super().prepare()
        if not self.subscription.get_profile().rotates_with_url:
            raise ValidationError(_("Edit the subscription to change its URL."))

    def form(self, data: Any) -> URLForm:
        return URLForm(data, initial={"url": self.subscription.editable_url})

    def show(self, form: Any) -> HttpResponse:
        return self.render(_("Change URL"), **self.conflict_context(form))


class DeletePage(SubscriptionPage):
    permissions = ("delete_subscription",)
    needs_profile = False
    template = "confirm_delete"

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.render(_("Delete this subscription?"))

    def post(self, request: HttpRequest) -> HttpResponse:
        verbs.delete(self.actor, self.subscription)
        self.back_url = self.mount.url("subscription_changelist")
        return self.go_back(_("Subscription deleted."))
