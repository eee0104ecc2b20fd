"""Creating, editing and deleting a subscription."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from django_webhooks import subscriptions, tenants
from django_webhooks.admin.forms import NewSubscriptionForm, SubscriptionForm, URLForm
from django_webhooks.admin.pages import SubscriptionPage, blame
from django_webhooks.conf import conf
from django_webhooks.templatetags.webhooks_panel import polls


class FormPage(SubscriptionPage):
    """A form that may make a secret, and so is honoured once."""

    template = "subscription_form"

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.show(self.form(None))

    def post(self, request: HttpRequest) -> HttpResponse:
        self.spend_ticket()
        form = self.form(request.POST)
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


class AddPage(FormPage):
    permissions = ("add",)

    def load(self, **kwargs: Any) -> None:
        self.tenants = tenants.choices_for(self.request.user)
        if not self.tenants.exists():
            raise ValidationError(_("You belong to no tenant yet. Ask the site's operator."))
        asked = self.request.POST.get("profile") or self.request.GET.get("profile")
        in_use = self.scope.subscriptions().order_by("-pk").values_list("profile", flat=True)
        candidates = (asked, in_use.first(), conf.default_profile)
        self.profile = next(name for name in candidates if name and name in conf.profiles)

    def save(self, form: NewSubscriptionForm) -> HttpResponse:
        made = subscriptions.subscribe(profile=self.profile, self_service=True, **form.options)
        self.about(made.subscription)
        self.history.created(made.subscription)
        client_secret = made.client_secret if polls(made.subscription) else None
        if not made.secret and not client_secret:
            return self.go_back(
                _("Subscription created. It signs with the secret you already have.")
            )
        return self.show_secrets(
            _("Subscription created"),
            secret=made.secret,
            client_id=made.client_id,
            client_secret=client_secret,
        )

    def form(self, data: Any) -> NewSubscriptionForm:
        user: Any = self.request.user
        email = getattr(user, user.get_email_field_name(), "") or ""
        return NewSubscriptionForm(data, self.profile, self.tenants, email)

    def show(self, form: NewSubscriptionForm) -> HttpResponse:
        return self.render(
            _("New subscription"),
            form=form,
            ticket=self.issue_ticket(),
            profile=self.profile,
            profiles=list(conf.profiles),
        )


class EditPage(FormPage):
    permissions = ("change",)

    def save(self, form: Any) -> HttpResponse:
        changed = subscriptions.update(self.subscription, **self.changes(form))
        labels = [str(form[name].label) for name in form.changed_data]
        self.history.changed(self.subscription, labels, changed)
        if changed.dropped_headers:
            message = _(
                "The URL now leads to another server, so these headers were removed: %s. "
                "Add them again if it needs them."
            )
            messages.warning(self.request, message % ", ".join(changed.dropped_headers))
        if changed.secret:
            return self.show_secrets(_("URL saved"), secret=changed.secret)
        return self.go_back(_("Subscription saved."))

    def form(self, data: Any) -> Any:
        return SubscriptionForm(data, self.subscription)

    def changes(self, form: Any) -> dict[str, Any]:
        return {name: form.cleaned_data[name] for name in form.changed_data}

    def show(self, form: Any) -> HttpResponse:
        return self.render(_("Edit subscription"), form=form, ticket=self.issue_ticket())


class URLPage(EditPage):
    """For profiles where saving the URL, changed or not, rotates the secret."""

    template = "url_form"

    def load(self, **kwargs: Any) -> None:
        super().load(**kwargs)
        if not self.subscription.get_profile().rotates_with_url:
            raise ValidationError(_("Edit the subscription to change its URL."))

    def form(self, data: Any) -> URLForm:
        return URLForm(data, initial={"url": self.subscription.masked_url})

    def changes(self, form: Any) -> dict[str, Any]:
        return {"url": form.cleaned_data["url"]}

    def show(self, form: Any) -> HttpResponse:
        return self.render(_("Change URL"), form=form, ticket=self.issue_ticket())


class DeletePage(SubscriptionPage):
    permissions = ("delete",)
    needs_profile = False
    template = "confirm_delete"

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.render(_("Delete this subscription?"))

    def post(self, request: HttpRequest) -> HttpResponse:
        subscriptions.delete(self.subscription)
        self.history.deleted(self.subscription)
        self.back_url = self.model_admin.url("changelist")
        return self.go_back(_("Subscription deleted."))
