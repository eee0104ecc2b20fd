"""What all pages share: permissions, errors, rendering."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

from django import forms
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Model, QuerySet, prefetch_related_objects
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404
from django.template.response import TemplateResponse
from django.utils.decorators import method_decorator
from django.utils.translation import gettext as _
from django.views import View
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables

from django_webhooks import tenants
from django_webhooks.access import Actor
from django_webhooks.conf import conf
from django_webhooks.encryption import MissingKey
from django_webhooks.models import Subscription, Tenant, Worker
from django_webhooks.panel import tickets
from django_webhooks.panel.mount import Mount

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Copyable:
    """A value that is shown once, with a button that copies it."""

    id: str
    label: str
    value: str = field(repr=False)
    hint: str = ""


class Can:
    """Lets a template ask `can.change_subscription`."""

    def __init__(self, mount: Mount, tenant: Tenant | None) -> None:
        self.mount, self.tenant = mount, tenant

    def __getitem__(self, permission: str) -> bool:
        return self.mount.can(permission, self.tenant)


class Page(View):
    permissions: ClassVar[Sequence[str]]
    folder: ClassVar[str] = "panel"
    template: ClassVar[str]
    # The route that "back" leads to, unless `load` finds a nearer page.
    parent: ClassVar[str] = "subscription_changelist"
    tenant: Tenant | None = None

    @method_decorator([sensitive_post_parameters(), sensitive_variables()])
    def dispatch(self, request: HttpRequest, mount: Mount, **kwargs: Any) -> Any:
        self.mount, self.actor = mount, mount.actor
        self.back_url = mount.url(self.parent)
        try:
            self.load(**kwargs)
            self.require(*self.permissions)
            self.prepare()
            return super().dispatch(request)
        except ValidationError as error:
            return self.go_back(" ".join(error.messages), "error")
        except MissingKey:
            message = _("A saved value cannot be decrypted. Tell the site's operator.")
            return self.go_back(message, "error")

    def load(self, **kwargs: Any) -> None:
        """Finds what the URL names. Permissions are then checked in its tenant."""

    def prepare(self) -> None:
        """Runs before both GET and POST, once the permissions are checked."""

    def get(self, request: HttpRequest) -> HttpResponse:
        """A button's URL gets a GET when the login page sends the user back to it."""
        return self.go_back(_("Nothing was done. If you had to log in, try it again."), "warning")

    def can(self, permission: str) -> bool:
        return self.mount.can(permission, self.tenant)

    def require(self, *permissions: str) -> None:
        if not all(map(self.can, permissions)):
            raise PermissionDenied

    def focus(self, tenant: Tenant) -> None:
        self.tenant = tenant
        self.mount.focus(tenant)

    @property
    def listed(self) -> Actor:
        """The actor, narrowed to the tenant that the site is showing."""
        return self.actor.only(self.mount.tenant) if self.mount.tenant else self.actor

    def name_tenants(self, rows: Iterable[Any]) -> bool:
        return name_tenants(self.listed, rows)

    def render(self, title: str, template: str = "", **context: Any) -> HttpResponse:
        troubles = list(Worker.objects.live().values_list("trouble", flat=True))
        context = {
            **self.mount.context(),
            "request": self.request,
            "mount": self.mount,
            "title": title,
            "back_url": self.back_url,
            "can": Can(self.mount, self.tenant),
            "ticket": tickets.issue(),
            "sending_is_off": not conf.send,
            "no_worker": not troubles,
            "troubles": sorted(set(troubles) - {""}) if self.actor.is_superuser else [],
            **context,
        }
        name = f"django_webhooks/{self.folder}/{template or self.template}.html"
        return TemplateResponse(self.request, name, context)

    def go_back(self, message: str, level: str = "success") -> HttpResponse:
        self.mount.say(level, message)
        return HttpResponseRedirect(self.back_url)

    def go_to(self, name: str, *args: Any) -> HttpResponse:
        return HttpResponseRedirect(self.mount.url(name, *args))

    def once(self, advice: str = "") -> None:
        """Refuses a repeated POST. `advice` says how to get what its first answer showed."""
        if not tickets.spend(self.request):
            message = _("This form was already sent, so nothing was done again.")
            raise ValidationError(f"{message} {advice}".strip())

    def show_once(self, title: str, values: Sequence[Copyable], **context: Any) -> HttpResponse:
        """The one place where a secret is written: the answer to the POST that asked for it."""
        return self.render(title, "secret", values=values, **context)


class SubscriptionPage(Page):
    needs_profile: ClassVar[bool] = True
    subscription: Subscription

    def load(self, **kwargs: Any) -> None:
        own = self.actor.subscriptions(None).select_related("endpoint", "tenant")
        self.about(find(own, kwargs["object_id"]))

    def prepare(self) -> None:
        self.require("view_subscription")
        if self.needs_profile and self.subscription.profile not in conf.profiles:
            raise ValidationError(_("This cannot be done until the profile is back."))

    def about(self, subscription: Subscription) -> None:
        self.subscription = subscription
        self.focus(subscription.tenant)
        self.back_url = self.mount.url("subscription_change", subscription.pk)

    def render(self, title: str, template: str = "", **context: Any) -> HttpResponse:
        subscription = getattr(self, "subscription", None)
        context = {"subscription": subscription, "back_label": subscription, **context}
        return super().render(title, template, **context)


class TenantPage(Page):
    parent = "tenant_changelist"
    tenant: Tenant

    def load(self, **kwargs: Any) -> None:
        found = find(self.actor.tenants(), kwargs["object_id"])
        self.focus(tenants.with_current_names([found])[0])

    def render(self, title: str, template: str = "", **context: Any) -> HttpResponse:
        tabs = self.mount.tenant_links(self.tenant).values()
        return super().render(title, template, tenant=self.tenant, tenant_tabs=tabs, **context)


def name_tenants(actor: Actor, rows: Iterable[Any]) -> bool:
    """Whether the actor's lists span several tenants. If so, each row's `tenant` gets its name."""
    rights = actor.rights
    if len(Tenant.objects.values_list("pk")[:2] if rights is None else rights) < 2:
        return False
    rows = list(rows)
    prefetch_related_objects(rows, "tenant")
    tenants.with_current_names([row.tenant for row in rows])
    return True


def parse_key(model: type[Model], text: str, key: str = "id") -> Any:
    """None, which no row has, for a text that cannot be a key."""
    column: Any = model._meta.get_field(key)
    try:
        value = column.to_python(text)
        column.run_validators(value)
    except ValidationError:
        return None
    return value


def find(rows: QuerySet[M], text: str, key: str = "id") -> M:
    """A row of another tenant gets the same 404 as one that does not exist."""
    return get_object_or_404(rows, **{key: parse_key(rows.model, text, key)})


def blame(form: forms.Form, error: ValidationError) -> None:
    """Shows an operation's refusal at its field, or on top if the form has no such field."""
    for name, errors in error.update_error_dict({}).items():
        form.add_error(name if name in form.fields else None, errors)
