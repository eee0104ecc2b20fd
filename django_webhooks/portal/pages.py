"""The pages that only the portal has."""

import json
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.utils import translation
from django.utils.html import format_html
from django.utils.translation import gettext as _

from django_webhooks import access, registry, subscriptions
from django_webhooks.catalog import schemas, views
from django_webhooks.conf import conf
from django_webhooks.panel.pages import Page, TenantPage
from django_webhooks.panel.tenants import TenantList
from django_webhooks.portal.mount import SESSION_COOKIE

BACK = '<a href="{}"><span aria-hidden="true">&larr;</span> {}</a>'


class HomePage(Page):
    permissions = ()

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.go_to("subscription_changelist")


class SwitchPage(HomePage, TenantPage):
    """Opening any page of a tenant makes it the current one."""


class AllTenantsPage(TenantList):
    """For someone with more tenants than the menu holds."""

    permissions = ("view_subscription",)
    folder, template = "portal", "tenants"


class LeavePage(Page):
    permissions = ()

    def post(self, request: HttpRequest) -> HttpResponse:
        access.close_portal_session(request.COOKIES.get(SESSION_COOKIE, ""))
        return self.go_to("home")


class CatalogPage(Page):
    permissions = ()
    folder, template = "portal", "catalog"

    def profiles(self) -> list[str]:
        """Those on offer to the tenant, and those that it uses."""
        used = self.listed.subscriptions(None).values_list("profile", flat=True).distinct()
        names = {*subscriptions.profiles_for(self.mount.tenant), *used}
        return [name for name in conf.profiles if name in names]

    def get(self, request: HttpRequest) -> HttpResponse:
        profiles = self.profiles()
        types = {type_.name: type_ for name in profiles for type_ in registry.carried_by(name)}
        return self.render(
            _("Event catalogue"),
            profiles={name: conf.profiles[name] for name in profiles},
            types=[(type_, _example(type_)) for type_ in types.values()],
        )


class GuidePage(CatalogPage):
    """The generated guide, which the host need not serve in public."""

    def load(self, **kwargs: Any) -> None:
        self.profile = kwargs["profile"]

    def get(self, request: HttpRequest) -> HttpResponse:
        if self.profile not in self.profiles():
            raise Http404
        response = views.page(request, self.profile)
        with translation.override(response["Content-Language"]):
            back = format_html(BACK, self.mount.url("catalog"), _("Event catalogue"))
        response.content = response.content.replace(b"<!--back-->", back.encode(), 1)
        rules = response["Content-Security-Policy"].split("; ")
        kept = [rule for rule in rules if not rule.startswith("frame-ancestors")]
        response["Content-Security-Policy"] = "; ".join(kept)
        return response


def _example(type_: registry.Declaration) -> str:
    return json.dumps(schemas.example_data(type_), indent=2, ensure_ascii=False, default=str)
