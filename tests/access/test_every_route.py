"""Every route of admin, portal and API, as each kind of actor in each role, in two tenants.

The routes are read from the URLconf, and one that the tables below lack fails the test.
"""

import json
import re
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import pytest
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.test import Client
from django.urls import get_resolver, resolve, reverse

from django_webhooks import access, deliveries, subscribe
from django_webhooks.access import verbs
from django_webhooks.access.actors import SITE
from django_webhooks.models import Attempt, AuditEntry, Delivery, PortalLink, Status, Tenant, clock
from django_webhooks.panel import tickets
from django_webhooks.portal import security
from django_webhooks.portal.mount import SESSION_COOKIE, TENANT_COOKIE
from tests.panel.support import fields_of

pytestmark = [pytest.mark.django_db, pytest.mark.urls("tests.panel.urls")]

VIEWER, MANAGER, OWNER, SUPERUSER = RANKS = ("viewer", "manager", "owner", "superuser")
URL = "https://127.0.0.1/hook/T0KEN"
FORM = {"url": URL, "profile": "standard", "mode": "WEBHOOK", "max_in_flight": 16}
TOKEN = {"name": "New", "role": "viewer"}

# The weakest role that may GET a page, the weakest that may POST it, and what a POST carries.
# None: a GET shows nothing of the tenant, or a POST changes nothing.
PANEL = {
    "subscription_changelist": (VIEWER, MANAGER, {"action": "clear_queue", "post": "yes"}),
    "subscription_add": (None, MANAGER, {**FORM, "events": "*"}),
    "subscription_change": (VIEWER, None),
    "subscription_edit": (MANAGER, MANAGER, {"description": "New"}),
    "subscription_url": (MANAGER, MANAGER, {"url": URL}),
    "subscription_delete": (MANAGER, MANAGER),
    "subscription_history": (VIEWER, None),
    "subscription_rotate_secret": (MANAGER, MANAGER),
    "subscription_reveal_secret": (OWNER, OWNER),
    "subscription_rotate_credentials": (MANAGER, MANAGER),
    "subscription_replace_secrets": (MANAGER, MANAGER),
    "subscription_clear_queue": (MANAGER, MANAGER),
    "subscription_reactivate": (MANAGER, MANAGER),
    "subscription_backfill": (MANAGER, MANAGER),
    "subscription_pause": (None, MANAGER),
    "subscription_resume": (None, MANAGER),
    "subscription_test": (None, MANAGER),
    "delivery_changelist": (VIEWER, MANAGER, {"action": "resend"}),
    "delivery_resent": (VIEWER, None),
    "delivery_resend_failed": (MANAGER, MANAGER),
    "delivery_progress": (VIEWER, None),
    "delivery_change": (VIEWER, None),
    "delivery_resend": (None, MANAGER),
    "event_changelist": (VIEWER, None),
    "event_change": (VIEWER, None),
    "event_send": (None, MANAGER),
    "tenant_changelist": (OWNER, None),
    "tenant_add": (SUPERUSER, SUPERUSER, {"key": "new"}),
    "tenant_change": (SUPERUSER, SUPERUSER, {"user": "colleague", "role": "owner"}),
    "tenant_remove_member": (SUPERUSER, SUPERUSER),
    "tenant_keys": (OWNER, OWNER, TOKEN),
    "tenant_revoke_key": (OWNER, OWNER),
    "tenant_links": (OWNER, OWNER, {**TOKEN, "expires": 1}),
    "tenant_revoke_link": (OWNER, OWNER),
    "tenant_history": (VIEWER, None),
}
PORTAL = {
    **PANEL,
    **dict.fromkeys(["home", "enter", "catalog", "guide", "theme", "switch"], (None, None)),
    "tenants": (VIEWER, None),
    "leave": (None, None),
}
API = {
    "subscription-list": (VIEWER, MANAGER, {"url": URL}),
    "subscription-detail": (VIEWER, MANAGER),
    "subscription-backlog": (VIEWER, None),
    "subscription-past-events": (VIEWER, None),
    "subscription-backfill": (None, MANAGER),
    "subscription-missing": (VIEWER, None),
    "subscription-reveal-secret": (None, OWNER),
    "delivery-resend": (None, MANAGER),
    "event-subscriptions": (VIEWER, None),
    "event-send": (None, MANAGER),
    **{
        f"subscription-{verb}": (None, MANAGER)
        for verb in [
            *("pause", "resume", "reactivate", "clear-queue", "reactivate-and-resend"),
            *("resend-failed", "test", "rotate-secret", "rotate-credentials"),
            "replace-secrets",
        ]
    },
    **{
        f"{name}-{kind}": (VIEWER, None)
        for name in ("event", "delivery", "attempt", "resend")
        for kind in ("list", "detail")
    },
    **dict.fromkeys(["history-list", "tenant-list"], (VIEWER, None)),
    **dict.fromkeys(["api-key-list", "portal-link-list"], (OWNER, OWNER, TOKEN)),
    **dict.fromkeys(["api-key-detail", "portal-link-detail"], (None, OWNER)),
    **dict.fromkeys(
        ["profile-list", "event-type-list", "event-type-samples", "source-addresses", "schema"],
        (None, None),
    ),
}
TABLES = {"admin": PANEL, "portal": PORTAL, "api": API}
NAMESPACES = {"admin": "admin", "portal": "django_webhooks_portal", "api": "django_webhooks_api"}
# Where each kind of actor may come in at all.
DOORS = {
    "staff": {"admin", "portal", "api"},
    "member": {"portal", "api"},
    "listed by the host": {"admin", "portal", "api"},
    "key": {"api"},
    "link": {"portal"},
    "superuser": {"admin", "portal", "api"},
    "nobody": set(),
}
WRITE = re.compile(r'(?:INSERT INTO|UPDATE|DELETE FROM) ["`]?(\w+)')
HOSTS_ANSWER = {}


@pytest.fixture(autouse=True)
def _login_page(settings):
    settings.LOGIN_URL = "admin:login"


def hosts_answer(user):
    return HOSTS_ANSWER


def routes_of(door):
    """Each route's name without its prefix, and the names of its arguments."""
    resolver = get_resolver().namespace_dict[NAMESPACES[door]][1]
    prefix = "django_webhooks_" if door == "admin" else ""
    return {
        name.removeprefix(prefix): resolver.reverse_dict[name][0][0][1]
        for name in resolver.reverse_dict
        if isinstance(name, str) and name.startswith(prefix)
    }


def populate(key, ping):
    """A tenant with one of everything, each marked with its key."""
    tenant = access.grant(User.objects.get_or_create(username="colleague")[0], key, "viewer", False)
    made = {
        profile: subscribe(tenant=key, url=URL, profile=profile, description=key).subscription
        for profile in ("standard", "typedit", "meupedido")
    }
    event = ping.emit({"id": key}, tenant=key)
    Delivery.objects.filter(event=event).update(
        status=Status.FAILED, due_at=None, last_attempt_at=clock.now()
    )
    delivery = Delivery.objects.get(event=event, subscription=made["standard"])
    newer = subscribe(tenant=key, url=URL, description=key).subscription
    attempt = Attempt.objects.create(
        delivery=delivery,
        subscription=made["standard"],
        tenant=tenant,
        number=1,
        started_at=clock.now(),
        duration_ms=1,
        reason="server_error",
    )
    verbs.resume(SITE, made["standard"])
    access.portal_url(key, name=key)
    ids = {
        "subscription": made["standard"].pk,
        "reveal": made["typedit"].pk,
        "subscription_url": made["meupedido"].pk,
        "delivery": delivery.uuid,
        "event": event.pk,
        "newer": newer.pk,
        "attempt": attempt.pk,
        "resend": deliveries.resend_failed(made["standard"]).pk,
        "tenant": tenant.pk,
        "api": access.create_api_key(key, name=key).key.pk,
        "portal": PortalLink.objects.get(name=key).pk,
        "user_id": User.objects.get(username="colleague").pk,
    }
    # What shows that a list has the tenant's rows, where that is not its key.
    marks = {
        "attempt-list": str(attempt.pk),
        "resend-list": f'"subscription": {made["standard"].pk},',
        "tenant_add": "",
    }
    return SimpleNamespace(key=key, ids=ids, marks=marks)


def path_of(door, name, arguments, tenant):
    ids = tenant.ids
    main = ids.get("reveal" if "reveal" in name else name) or ids.get(re.split("[-_]", name)[0])
    values = {
        "id": "test.ping" if name == "event-type-samples" else main,
        "object_id": main or ids["tenant"],
        "job_id": ids["resend"],
        "key_id": ids["api"],
        "link_id": ids["portal"],
        "user_id": ids["user_id"],
        "profile": "standard",
    }
    prefix = "django_webhooks_" if door == "admin" else ""
    path = reverse(f"{NAMESPACES[door]}:{prefix}{name}", args=[values[each] for each in arguments])
    queries = {
        "delivery_resent": f"?ids={ids['delivery']}",
        "delivery_resend_failed": f"?subscription={ids['subscription']}",
    }
    return path + queries.get(name, "")


def sign_in(kind, role, configure):
    """Users also own another tenant, so that a right held there must not count here."""
    client = Client()
    client.form_token = ""
    if kind == "key":
        secret = access.create_api_key("bakery", role).secret
        client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {secret}"
    elif kind == "link":
        session = access.open_portal_link(access.portal_url("bakery", role).partition("#")[2])
        client.cookies[SESSION_COOKIE] = session.secret
        client.form_token = security.form_token(session.secret)
    elif kind == "superuser":
        client.force_login(User.objects.create_superuser("actor"))
    elif kind != "nobody":
        user = User.objects.create(username="actor", is_staff=kind != "member")
        roles = {"bakery": role, "kiosk": OWNER}
        if kind == "listed by the host":
            HOSTS_ANSWER.update(roles)
            Tenant.objects.create(key="kiosk")
            configure(TENANTS_FOR_USER=f"{__name__}.hosts_answer")
        else:
            for key, held in roles.items():
                access.grant(user, key, held, staff=kind == "staff")
        client.force_login(user)
    return client


@contextmanager
def writes_undone():
    """Yields the names of the tables that are written to."""
    tables = set()

    def watch(execute, sql, params, many, context):
        result = execute(sql, params, many, context)
        if written := WRITE.match(sql):
            tables.add(written[1].removeprefix("django_webhooks_"))
        return result

    with transaction.atomic(), connection.execute_wrapper(watch):
        yield tables
        transaction.set_rollback(True)


class Visitor:
    """Someone at one door, who tries each route on a tenant."""

    def __init__(self, client, door, operator):
        self.client, self.door, self.operator = client, door, operator

    def sees(self, name, path, tenant):
        with writes_undone() as tables:
            response = self.client.get(path)
        assert response.status_code < 500
        assert tables <= {"apikey"}, f"GET {path} wrote"
        self.text = response.text
        # The portal's menu names the tenant on every page.
        content = self.text.rpartition("<main")[2]
        is_list = not re.search(r"[/=](\d+|[0-9a-f-]{36})(/|$)", path) or name == "delivery_resent"
        mark = tenant.marks.get(name, tenant.key)
        return response.status_code == 200 and (not is_list or mark in content)

    def changes(self, name, path, tenant, data):
        """For each request that could change the tenant: whether it did."""
        if name in ("event_send", "event-send"):
            data = {"subscription": tenant.ids["newer"]}
        for send in (self._calls if self.door == "api" else self._posts)(name, path, tenant, data):
            entries = AuditEntry.objects.filter(tenant=tenant.ids["tenant"])
            before = entries.count()
            with writes_undone() as tables:
                assert send().status_code < 500
                is_recorded = entries.count() > before
            if "auditentry" not in tables and name not in ("tenant_add", "leave"):
                assert tables <= {"spentticket", "apikey"}, f"{path} wrote without a record"
            yield "tenant" in tables if name == "tenant_add" else is_recorded

    def _calls(self, name, path, tenant, data):
        body = {**data, "tenant": tenant.key} if name.endswith("-list") else data
        for method in resolve(path).func.actions.keys() - {"get", "head"}:
            sent = json.dumps({"description": "New"} if method == "patch" else body)
            yield partial(self.client.generic, method.upper(), path, sent, "application/json")

    def _posts(self, name, path, tenant, data):
        """What the form holds for someone who may open it."""
        has_form = name in (
            "subscription_edit",
            "subscription_reactivate",
            "subscription_backfill",
            "delivery_resend_failed",
        )
        form = {
            **(fields_of(self.operator.get(path)) if has_form else {}),
            "ticket": tickets.issue(),
            "csrfmiddlewaretoken": self.client.form_token,
            "tenant": f"={tenant.key}",
            f"as_of-{tenant.ids['subscription']}": clock.now().isoformat(),
            f"at_most-{tenant.ids['subscription']}": 1,
            "_selected_action": tenant.ids.get(name.partition("_")[0], ""),
            **data,
        }
        yield partial(self.client.post, path, form)


@pytest.mark.parametrize("door", TABLES)
def test_every_route_is_known(door):
    assert routes_of(door).keys() == TABLES[door].keys()


@pytest.mark.parametrize(
    ("door", "kind", "role"),
    [
        (door, kind, role)
        for door in TABLES
        for kind, doors in DOORS.items()
        for role in (
            [SUPERUSER] if kind == "superuser" else RANKS[:3] if door in doors else [OWNER]
        )
    ],
)
def test_a_route_serves_only_its_tenant_and_its_role(
    door, kind, role, ping, configure, admin_client
):
    own, other = populate("bakery", ping), populate("florist", ping)
    visitor = Visitor(sign_in(kind, role, configure), door, admin_client)
    wrong = []
    for name, arguments in routes_of(door).items():
        to_read, to_write, *data = TABLES[door][name]
        for tenant in (own, other):
            is_inside = door in DOORS[kind] and (tenant is own or role == SUPERUSER)
            held = RANKS[: RANKS.index(role) + 1] if is_inside else ()
            path = path_of(door, name, arguments, tenant)
            visitor.client.cookies[TENANT_COOKIE] = tenant.ids["tenant"]
            sees = visitor.sees(name, path, tenant)
            if to_read and sees != (to_read in held):
                wrong.append(f"GET {name} of {tenant.key}: {sees}")
            if role != SUPERUSER and other.key in visitor.text:
                wrong.append(f"GET {name} names the other tenant")
            if "T0KEN" in visitor.text and role == VIEWER:
                wrong.append(f"GET {name} shows a viewer the URL's path")
            for changed in visitor.changes(name, path, tenant, *data or [{}]):
                if changed != (to_write in held):
                    wrong.append(f"POST {name} of {tenant.key}: {changed}")
    assert wrong == []
