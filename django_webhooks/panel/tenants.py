"""The tenants, and who belongs to each."""

from typing import Any

from django import forms
from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from django_webhooks import tenants
from django_webhooks.access import verbs
from django_webhooks.access.choosing import tenant_choices
from django_webhooks.access.leaving import known_to
from django_webhooks.access.members import memberships_of
from django_webhooks.conf import conf
from django_webhooks.panel.forms import Form, RoleField
from django_webhooks.panel.lists import ListPage
from django_webhooks.panel.mount import MANAGE_MEMBERS
from django_webhooks.panel.pages import Copyable, Page, TenantPage, blame
from django_webhooks.panel.secrets import how_to_get_a_secret


class TenantList(ListPage):
    permissions = ("manage_access",)
    template = "tenant_list"

    def rows(self) -> QuerySet[Any]:
        return self.actor.tenants(self.permissions[0])

    def search(self, rows: QuerySet[Any], text: str) -> QuerySet[Any]:
        # The stored name may be out of date, so the host's own rows are searched too.
        named = tenant_choices(self.actor, self.permissions[0], text)
        ids = [tenant.pk for tenant in named if tenant.pk]
        return rows.filter(Q(pk__in=ids) | Q(key__icontains=text))

    def show(self, rows: list[Any], **context: Any) -> HttpResponse:
        return self.render(_("Tenants"), rows=tenants.with_current_names(rows), **context)


class AddTenantPage(Page):
    permissions = (MANAGE_MEMBERS,)
    template = "tenant_add"
    parent = "tenant_changelist"

    def get(self, request: HttpRequest) -> HttpResponse:
        search = request.GET.get("q", "").replace("\0", "").strip()
        found = tenant_choices(self.actor, search=search)
        return self.render(
            _("Add tenant"),
            back_label=_("Tenants"),
            search=search,
            choices=[tenant for tenant in found if not tenant.pk],
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        if not (key := request.POST.get("key", "").strip()):
            raise ValidationError(_("Type the tenant's key."))
        return self.go_to("tenant_change", verbs.add_tenant(self.actor, key).pk)


class MemberForm(Form):
    user = forms.CharField(
        label=gettext_lazy("User"), help_text=gettext_lazy("What they log in with.")
    )
    role = RoleField()
    staff = forms.BooleanField(
        label=gettext_lazy("Also let them into the admin"),
        help_text=gettext_lazy(
            "Makes them staff of the whole site. The portal and the API do not need it."
        ),
        required=False,
    )

    def clean_user(self) -> Any:
        users: Any = get_user_model()
        try:
            return users._default_manager.get_by_natural_key(self.cleaned_data["user"])
        except users.DoesNotExist:
            raise ValidationError(_("No user logs in with this.")) from None


class MembersPage(TenantPage):
    permissions = (MANAGE_MEMBERS,)
    template = "members"

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.show(MemberForm())

    def post(self, request: HttpRequest) -> HttpResponse:
        form = MemberForm(request.POST)
        if not form.is_valid():
            return self.show(form)
        try:
            verbs.grant(self.actor, tenant=self.tenant, **form.cleaned_data)
        except ValidationError as error:
            blame(form, error)
            return self.show(form)
        self.back_url = request.path
        return self.go_back(_("%s now has access.") % form.cleaned_data["user"].get_username())

    def show(self, form: MemberForm) -> HttpResponse:
        return self.render(
            _("Members"),
            members=memberships_of(self.tenant),
            form=form,
            host_decides=bool(conf.tenants_for_user),
        )


class RemoveMemberPage(TenantPage):
    permissions = (MANAGE_MEMBERS,)
    template = "confirm_remove"

    def load(self, **kwargs: Any) -> None:
        super().load(**kwargs)
        self.user_id = kwargs["user_id"]
        self.back_url = self.mount.url("tenant_change", self.tenant.pk)

    def member(self) -> Any:
        for membership in memberships_of(self.tenant):
            if str(membership.user.pk) == self.user_id:
                return membership.user
        raise Http404

    def get(self, request: HttpRequest) -> HttpResponse:
        user = self.member()
        title = _("Remove %s?") % user.get_username()
        known = known_to(user, self.tenant)
        return self.render(title, known=known, host_decides=bool(conf.tenants_for_user))

    def post(self, request: HttpRequest) -> HttpResponse:
        self.once(how_to_get_a_secret())
        user = self.member()
        new = verbs.remove_member(self.actor, user, self.tenant, rotate="rotate" in request.POST)
        values = [
            Copyable(f"secret-{subscription.pk}", f"{subscription}: {_('Webhook secret')}", secret)
            for subscription, secret in new.secrets
        ] + [
            Copyable(
                f"client-{subscription.pk}", f"{subscription}: client_secret", it.client_secret
            )
            for subscription, it in new.credentials
        ]
        done = _("Removed %s.") % user.get_username()
        return self.show_once(done, values) if values else self.go_back(done)
