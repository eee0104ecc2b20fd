"""API keys and portal links: access to one tenant for those who have no account."""

from datetime import timedelta
from typing import Any, ClassVar

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext_lazy

from django_webhooks.access import makers, verbs
from django_webhooks.models import Role
from django_webhooks.models.tokens import Token
from django_webhooks.panel.forms import Form, RoleField
from django_webhooks.panel.lists import ListPage
from django_webhooks.panel.pages import Copyable, TenantPage, blame, find
from django_webhooks.templatetags.webhooks_panel import optional_url

IN_DAYS = ngettext_lazy("In %d day", "In %d days")


def _expiry_field(*days: int, never: bool = False) -> forms.TypedChoiceField:
    def choices() -> list[tuple[Any, str]]:
        return [*[("", _("Never"))] * never, *((count, IN_DAYS % count) for count in days)]

    return forms.TypedChoiceField(
        label=gettext_lazy("Expires"),
        choices=choices,
        coerce=lambda text: timedelta(days=int(text)),
        required=not never,
        empty_value=None,
    )


class KeyForm(Form):
    name = forms.CharField(
        label=gettext_lazy("Name"),
        max_length=100,
        help_text=gettext_lazy("Who or what will use it. The audit log shows this name."),
    )
    role = RoleField()
    expires = _expiry_field(30, 90, 365, never=True)


class LinkForm(KeyForm):
    expires = _expiry_field(1, 7)


class GrantList(ListPage, TenantPage):
    """Lists what a tenant has given out, above the form that gives out another."""

    permissions = ("manage_access",)
    title: ClassVar[Any]
    form_class: ClassVar[type[Form]]

    def create(self, **options: Any) -> HttpResponse:
        raise NotImplementedError

    def prepare(self) -> None:
        super().prepare()
        self.form = self.form_class(self.request.POST if self.request.method == "POST" else None)
        self.back_url = self.request.path

    def show(self, rows: list[Any], **context: Any) -> HttpResponse:
        return self.render(str(self.title), rows=rows, form=self.form, **context)

    def post(self, request: HttpRequest) -> HttpResponse:
        if self.form.is_valid():
            self.once(_("If you did not copy it, revoke it and create another."))
            try:
                return self.create(**self.form.cleaned_data)
            except ValidationError as error:
                blame(self.form, error)
        return self.get(request)


class KeyList(GrantList):
    title, template, form_class = gettext_lazy("API keys"), "keys", KeyForm

    def rows(self) -> QuerySet[Any]:
        return self.actor.api_keys().filter(tenant=self.tenant)

    def create(self, **options: Any) -> HttpResponse:
        made = verbs.create_api_key(self.actor, self.tenant, **options)
        hint = _("Send it in the header Authorization: Bearer.")
        return self.show_once(_("New API key"), [Copyable("key", made.key.name, made.secret, hint)])


class LinkList(GrantList):
    title, template, form_class = gettext_lazy("Portal links"), "links", LinkForm

    def rows(self) -> QuerySet[Any]:
        return self.actor.portal_links().filter(tenant=self.tenant)

    def show(self, rows: list[Any], **context: Any) -> HttpResponse:
        held = makers.rights_of_each(rows)
        for link in rows:
            link.rights = held[link]
            link.role_now = dict(Role.choices).get(link.rights.role, "")
        return super().show(rows, **context)

    def create(self, **options: Any) -> HttpResponse:
        if not optional_url("django_webhooks_portal:enter"):
            raise ValidationError(_("This site has no portal. Tell the site's operator."))
        made = verbs.create_portal_link(self.actor, self.tenant, **options)
        url = self.request.build_absolute_uri(made.url)
        hint = _("It opens the portal once, for whoever clicks it first.")
        return self.show_once(_("New portal link"), [Copyable("link", options["name"], url, hint)])


class RevokeKeyPage(TenantPage):
    permissions = ("manage_access",)
    template = "confirm_revoke"

    def load(self, **kwargs: Any) -> None:
        super().load(**kwargs)
        self.key = find(self.actor.api_keys().filter(tenant=self.tenant), kwargs["key_id"])
        self.back_url = self.mount.url("tenant_keys", self.tenant.pk)

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.render(_("Revoke this API key?"), **_what_will_go(self.key))

    def post(self, request: HttpRequest) -> HttpResponse:
        verbs.revoke_api_key(self.actor, self.key)
        return self.go_back(_("Revoked. It no longer works."))


class RevokeLinkPage(TenantPage):
    permissions = ("manage_access",)
    template = "confirm_revoke"

    def load(self, **kwargs: Any) -> None:
        super().load(**kwargs)
        self.link = find(self.actor.portal_links().filter(tenant=self.tenant), kwargs["link_id"])
        self.back_url = self.mount.url("tenant_links", self.tenant.pk)

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.render(_("Revoke this portal link?"), **_what_will_go(self.link))

    def post(self, request: HttpRequest) -> HttpResponse:
        verbs.revoke_portal_link(self.actor, self.link)
        return self.go_back(_("Revoked. It no longer works."))


def _what_will_go(token: Token) -> dict[str, Any]:
    made = [each for each in makers.made_through(token) if not each.is_expired]
    return {"token": token, "made": made}
