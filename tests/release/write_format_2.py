"""Writes format_2.json, in a checkout of 0.2.0 (commit f27e95b). See writing.py."""

from datetime import UTC, datetime, timedelta

import trustme
import writing
from django.conf import settings
from django.test import Client, override_settings

# What a host's TENANTS_FOR_USER returns. "unseen" has no row until that function is first called.
HOSTS_ANSWERS = {
    "manager": {"store": "manager", "unseen": "viewer"},
    "customer": {"kiosk": "manager"},
    "owner": {"store": "manager", "newsroom": "owner"},
    "by hand": ["kiosk", "branch", "unseen"],
    "two roles": ["kiosk", "branch", "store"],
    "two groups": {"kiosk": "viewer"},
}


def hosts_answer(user):
    return HOSTS_ANSWERS.get(user.username)


def use_the_release():
    from django_webhooks.cluster import schedule

    known = writing.use_the_basics()
    add_members()
    known["options"] = use_options()
    known["tokens"] = make_tokens()
    known["rights"] = rights_of_all()
    known["hosts_answers"] = HOSTS_ANSWERS
    known["rights_by_host"] = rights_by_host()
    schedule.install()
    return known


def add_members():
    """One for each way in which roles, groups and permissions combined."""
    from django.contrib.auth.models import Permission, User

    from django_webhooks import access

    def user(name, **fields):
        return User.objects.get_or_create(username=name, defaults=fields)[0]

    def permissions(*codenames):
        return Permission.objects.filter(codename__in=codenames)

    # The managers' group has lost a permission. This one gains one of ours and one of the host's.
    access.group_for("viewer").permissions.add(*permissions("resend_delivery", "view_user"))

    kiosk = access.grant(user("customer"), "kiosk", "manager", staff=False)
    access.grant(user("staff already", is_staff=True), "kiosk", "manager", staff=False)
    access.grant(user("two roles"), "kiosk", "manager")
    branch = access.grant(user("two roles"), "branch", "viewer")
    access.grant(user("left the group"), "kiosk", "owner")
    user("left the group").groups.clear()
    access.grant(user("no role there"), "kiosk", "owner")
    branch.members.add(user("no role there"))
    kiosk.members.add(user("by hand"), user("two groups"), user("own permissions"))
    user("by hand").groups.add(access.group_for("manager"))
    access.grant(user("by hand"), "branch", "viewer", staff=False)
    user("two groups").groups.add(access.group_for("viewer"), access.group_for("owner"))
    access.grant(user("own permissions"), "branch", "manager")
    user("own permissions").user_permissions.set(permissions("reveal_secret"))
    access.grant(user("boss"), "kiosk", "owner", staff=False)
    access.grant(user("leaver"), "kiosk", "owner", staff=False)
    access.grant(user("deleted"), "kiosk", "owner", staff=False)


def rights_of_all():
    """As the release itself works them out: {user: {tenant: [role, permissions]}}."""
    from django.contrib.auth.models import User

    from django_webhooks import access

    rights = {}
    for user in User.objects.all():
        actor = access.user_actor(user)
        rights[user.username] = {
            tenant.key: [actor.role(tenant), " ".join(sorted(actor.rights[tenant.pk].permissions))]
            for tenant in actor.tenants()
        }
    return rights


def rights_by_host():
    from django.db import transaction

    chosen = {**settings.WEBHOOKS, "TENANTS_FOR_USER": f"{__name__}.hosts_answer"}
    with override_settings(WEBHOOKS=chosen), transaction.atomic():
        rights = rights_of_all()
        transaction.set_rollback(True)
    return rights


def use_options():
    """A filter, versions, receiver credentials, a cleared queue and a resend under way."""
    from rest_framework import serializers

    from django_webhooks import EventType

    class Old(serializers.Serializer):
        total = serializers.IntegerField()

    class New(Old):
        cents = serializers.IntegerField()

    class Sale:
        def __init__(self, total):
            self.total = total
            self.cents = total * 100

    sold = EventType("kiosk.sold", serializer={"1": Old, "2": New})
    authority = trustme.CA()
    issued = authority.issue_cert("kiosk.example", not_after=datetime(2126, 1, 1, tzinfo=UTC))

    def subscribe(name, **options):
        url = f"{writing.ORIGIN}/{name}"
        made = writing.subscribe("boss", "kiosk", "standard", url, description=name, **options)
        return {"id": made["id"], "secret": made["secret"]}

    def press(name, verb):
        return writing.api("boss", f"subscriptions/{made[name]['id']}/{verb}/")

    def sell(total):
        return str(sold.emit(Sale(total), tenant="kiosk").id)

    made = {}
    made["resending"] = subscribe("resending", filter={"total": 1})
    sell(1)
    press("resending", "clear-queue")
    writing.api("boss", f"subscriptions/{made['resending']['id']}/resend-failed/", dismissed=True)
    made["cleared"] = subscribe("cleared", filter={"total": 2})
    sell(2)
    press("cleared", "clear-queue")
    made["filtered"] = subscribe(
        "filtered",
        filter={"total__gte": 100},
        version="1",
        external_id="erp-7",
        metadata={"till": 3},
    )
    made["guarded"] = subscribe(
        "guarded",
        filter={"total__gte": 100},
        oauth2={
            "token_url": f"{writing.ORIGIN}/token",
            "client_id": "kiosk",
            "client_secret": "open sesame",
        },
        client_certificate=issued.private_key_and_cert_chain_pem.bytes().decode(),
    )
    sell(150)
    return {"subscriptions": made, "authority": authority.cert_pem.bytes().decode()}


def make_tokens():
    """Each secret by its name, which says what made it."""
    from django.contrib.auth.models import User

    from django_webhooks import access
    from django_webhooks.access import verbs
    from django_webhooks.access.actors import SITE
    from django_webhooks.models import ApiKey, PortalLink, Tenant

    kiosk = Tenant.objects.get(key="kiosk")
    keys = {}
    links = {}
    sessions = {}

    def member(name):
        return access.user_actor(User.objects.get(username=name))

    def key(maker, name):
        keys[name] = verbs.create_api_key(maker, kiosk, "owner", name).secret
        return access.key_actor(keys[name])

    def link(maker, name):
        url = verbs.create_portal_link(maker, kiosk, "owner", name, timedelta(days=7)).url
        links[name] = url.partition("#")[2]

    def session(maker, name):
        link(maker, name)
        sessions[name] = access.open_portal_link(links.pop(name)).secret
        return access.session_actor(sessions[name])

    key(SITE, "site's key")
    link(SITE, "site's link")
    link(member("deleted"), "deleted user's link")
    key(member("deleted"), "deleted user's key")
    User.objects.get(username="deleted").delete()

    bosss_key = key(member("boss"), "boss's key")
    link(key(bosss_key, "key's key"), "key's key's link")
    key(session(member("boss"), "boss's session"), "session's key")

    signed_out = session(bosss_key, "signed out")
    key(signed_out, "signed out session's key")
    access.close_portal_session(sessions["signed out"])

    revoked_key = key(member("boss"), "revoked key")
    link(key(revoked_key, "revoked key's key"), "revoked key's key's link")
    access.revoke_api_key(ApiKey.objects.get(name="revoked key"))
    key(session(member("boss"), "revoked session"), "revoked session's key")
    verbs.revoke_portal_link(SITE, PortalLink.objects.get(name="revoked session"))

    key(session(member("leaver"), "leaver's session"), "leaver's session's key")
    access.revoke(User.objects.get(username="leaver"), kiosk)

    secret = keys["site's key"]
    headers = {"Authorization": f"Bearer {secret}", "Idempotency-Key": "once"}
    path = "/webhooks/api-keys/"
    repeated = Client().post(path, {"name": "repeated"}, "application/json", headers=headers)
    return {"keys": keys, "links": links, "sessions": sessions, "repeated": repeated.json()["id"]}


if __name__ == "__main__":
    writing.write(2, use_the_release)
