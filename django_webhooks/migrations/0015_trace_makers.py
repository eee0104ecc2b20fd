"""Finds in the audit log who made each key and link, which 0.2.0 did not store with them.

A key that was made through a key or link that has since been revoked is reported, and keeps working.
Replacing a key with itself and logging out left the same trace as shutting somebody out did, and an
upgrade must not cut off a customer's system on a guess.
"""

from bisect import bisect_left
from collections import defaultdict
from datetime import timedelta
from secrets import token_hex
from typing import Any

from django.db import migrations
from django.db.models import F

KEY = "api_key"
LINK = "portal_link"
CREATED = {KEY: "created_key", LINK: "created_link"}
SESSION_LIFE = timedelta(hours=8)
# Removing a member revoked their links first, in the same transaction.
ONE_TRANSACTION = timedelta(seconds=2)


class Tracer:
    """The keys and links of one tenant, and its log."""

    def __init__(self, tables: dict[str, Any], log: Any, tenant: int) -> None:
        self.tables = tables
        self.log = log
        self.tenant = tenant
        self.tokens = {
            (kind, token.pk): token
            for kind, table in tables.items()
            for token in table.filter(tenant=tenant)
        }
        # The ids of keys and links that were revoked, or made through one that was.
        self.revoked: set[tuple[str, int]] = set()
        self.entries = self._read_entries()

    def run(self) -> None:
        untraced = [(kind, token) for (kind, _), token in self.tokens.items() if token.created_by]
        while untraced:
            kind, token = untraced.pop()
            if restored := self._trace(kind, token):
                untraced.append((LINK, restored))
        # A maker is older than what it made.
        for (kind, pk), token in sorted(self.tokens.items(), key=lambda it: it[1].created_at):
            if (token.maker_kind, token.maker_id) in self.revoked:
                self.revoked.add((kind, pk))
                if kind == KEY:
                    _report(token)

    def _read_entries(self) -> dict[tuple[str, str], list[Any]]:
        """By action and name, oldest first. A link that ended as its maker left is not revoked."""
        actions = [*CREATED.values(), "revoked_link", "removed_member"]
        kept: list[Any] = []
        for entry in self.log.filter(tenant=self.tenant, action__in=actions).order_by("pk"):
            while kept and entry.action == "removed_member" and _is_part_of(kept[-1], entry):
                kept.pop()
            kept.append(entry)
        entries = defaultdict(list)
        for entry in sorted(kept, key=_time_of):
            entries[entry.action, entry.details.get("name")].append(entry)
        return entries

    def _trace(self, kind: str, token: Any) -> Any:
        """Stores the token's maker. Returns that maker, if it is a link that had to be restored."""
        # The entry was written just after the row, under the tenant's lock.
        name = token.name or (token.hint if kind == KEY else f"#{token.pk}")
        named = self.entries[CREATED[kind], name]
        index = bisect_left(named, token.created_at, key=_time_of)
        entry = named[index] if index < len(named) else None
        found = entry.actor_kind if entry and entry.actor_name == token.created_by else "site"
        if entry and found in self.tables:
            token.maker_kind = found
            token.maker_id = int(entry.actor_id)
        else:
            token.maker_kind = "user" if token.creator_id else found
        token.save(update_fields=["maker_kind", "maker_id"])

        maker = (token.maker_kind, token.maker_id)
        if token.maker_id is None or maker in self.tokens or maker in self.revoked:
            return None
        # Only revoking deleted a key. A link's row also went when it expired or signed out.
        if token.maker_kind == KEY or self._was_revoked(entry):
            self.revoked.add(maker)
            return None
        return self._restore_link(entry, token)

    def _opening_of(self, act: Any) -> Any:
        """When the link that did this was opened."""
        own = self.log.filter(tenant=self.tenant, actor_kind=LINK, actor_id=act.actor_id)
        return own.order_by("pk").first().created_at

    def _was_revoked(self, act: Any) -> bool:
        ends = self._opening_of(act) + SESSION_LIFE
        revocations = self.entries["revoked_link", act.actor_name]
        return any(act.created_at <= entry.created_at <= ends for entry in revocations)

    def _restore_link(self, act: Any, made: Any) -> Any:
        """As an ended link, so that the chain from its maker to what it made is whole."""
        opened_at = self._opening_of(act)
        named = self.entries[CREATED[LINK], act.actor_name]
        index = bisect_left(named, opened_at, key=_time_of)
        # Of the links that had this name, the last that was made before it was opened.
        creation = named[index - 1] if index else None
        link = self.tables[LINK].create(
            pk=int(act.actor_id),
            tenant_id=self.tenant,
            role="owner",
            name="" if act.actor_name == f"#{act.actor_id}" else act.actor_name,
            token_hash=token_hex(32),
            created_by=creation.actor_name if creation else "",
            creator_id=made.creator_id,
            created_at=creation.created_at if creation else opened_at,
            opened_at=opened_at,
            expires_at=act.created_at,
        )
        self.tokens[LINK, link.pk] = link
        return link


def _report(key: Any) -> None:
    print(
        f"\n  The API key {key.name or key.hint!r} of the tenant {key.tenant.key!r} was made through "
        "a key or link that has been revoked. Revoke it too, unless its holder should have it."
    )


def _time_of(entry: Any) -> Any:
    return entry.created_at


def _is_part_of(entry: Any, removal: Any) -> bool:
    return bool(
        entry.action == "revoked_link"
        and (entry.actor_kind, entry.actor_id) == (removal.actor_kind, removal.actor_id)
        and removal.created_at - entry.created_at < ONE_TRANSACTION
    )


def trace_makers(apps: Any, schema_editor: Any) -> None:
    def rows(model: str) -> Any:
        return apps.get_model("django_webhooks", model).objects.using(
            schema_editor.connection.alias
        )

    tables = {KEY: rows("ApiKey"), LINK: rows("PortalLink")}
    # Opening a link used to put the session's hash in place of the token's.
    tables[LINK].exclude(opened_at=None).update(session_hash=F("token_hash"))
    # What the site's own code made has no `created_by`, and needs nothing.
    tenants = {
        tenant
        for table in tables.values()
        for tenant in table.exclude(created_by="").values_list("tenant", flat=True)
    }
    for tenant in sorted(tenants):
        Tracer(tables, rows("AuditEntry"), tenant).run()


def put_sessions_back(apps: Any, schema_editor: Any) -> None:
    links = apps.get_model("django_webhooks", "PortalLink").objects
    opened = links.using(schema_editor.connection.alias).exclude(session_hash=None)
    opened.update(token_hash=F("session_hash"))


class Migration(migrations.Migration):
    dependencies = [("django_webhooks", "0014_delete_role_groups")]

    operations = [migrations.RunPython(trace_makers, put_sessions_back)]
