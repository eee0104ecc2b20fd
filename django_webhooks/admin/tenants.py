"""Who belongs to each tenant. Superusers only: membership is access to someone's data."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import URLPattern, path
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from django_webhooks import access
from django_webhooks.admin.base import PanelAdmin
from django_webhooks.admin.pages import Page, blame
from django_webhooks.conf import conf
from django_webhooks.models import Tenant

ROLE_LABELS = {
    "viewer": _("Viewer: only looks"),
    "manager": _("Manager: edits subscriptions and resends"),
    "owner": _("Owner: also reveals the tenant's secret"),
}


class MemberForm(forms.Form):
    user = forms.CharField(label=_("User"), help_text=_("What they log in with."))
    role = forms.ChoiceField(
        label=_("Role"),
        choices=ROLE_LABELS,
        initial="manager",
        widget=forms.RadioSelect,
        help_text=_("A user has one role, in all of their tenants."),
    )

    def clean_user(self) -> Any:
        users: Any = get_user_model()
        try:
            return users._default_manager.get_by_natural_key(self.cleaned_data["user"])
        except users.DoesNotExist:
            raise ValidationError(gettext("No user logs in with this.")) from None


class MembersPage(Page):
    permissions = ("change",)
    template = "tenant"

    def load(self, **kwargs: Any) -> None:
        self.tenant = self.model_admin.find(self.request, kwargs["object_id"])

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.show(MemberForm())

    def post(self, request: HttpRequest) -> HttpResponse:
        if "remove" in request.POST:
            for user in access.members_of(self.tenant):
                if str(user.pk) == request.POST["remove"]:
                    self.tenant.members.remove(user)
                    self.report(gettext("Removed %s.") % user.get_username())
            return HttpResponseRedirect(request.path)
        form = MemberForm(request.POST)
        if not form.is_valid():
            return self.show(form)
        user, role = form.cleaned_data["user"], form.cleaned_data["role"]
        try:
            access.grant(user, self.tenant, role)
        except ValidationError as error:
            blame(form, error)
            return self.show(form)
        values = {"user": user.get_username(), "role": ROLE_LABELS[role]}
        self.report(gettext("Gave access to %(user)s. %(role)s.") % values)
        return HttpResponseRedirect(request.path)

    def report(self, message: str) -> None:
        self.history.record(self.tenant, message)
        messages.success(self.request, message)

    def show(self, form: MemberForm) -> HttpResponse:
        members = access.members_of(self.tenant).order_by(get_user_model().USERNAME_FIELD)
        if hasattr(get_user_model(), "groups"):
            members = members.prefetch_related("groups")
        return self.render(
            str(self.tenant),
            tenant=self.tenant,
            members=members,
            form=form,
            host_decides=bool(conf.tenants_for_user),
        )


class TenantAdmin(PanelAdmin):
    actions = None
    list_display = ["label", "key"]
    search_fields = ["name", "key"]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(request.user.is_active and getattr(request.user, "is_superuser", False))

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_view_permission(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_urls(self) -> list[URLPattern]:
        wrap, prefix = self.admin_site.admin_view, "django_webhooks_tenant"
        return [
            path("", wrap(self.changelist_view), name=f"{prefix}_changelist"),
            path("<object_id>/history/", wrap(self.history_view), name=f"{prefix}_history"),
            self.route("<object_id>/change/", MembersPage, "change"),
        ]

    def get_queryset(self, request: HttpRequest) -> Any:
        tenants = Tenant.objects.all()
        return tenants if self.has_view_permission(request) else tenants.none()

    @admin.display(description=_("tenant"))
    def label(self, tenant: Tenant) -> str:
        return str(tenant)
