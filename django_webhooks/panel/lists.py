"""A list that never counts its table: it pages by the last row shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.http import urlencode
from django.utils.translation import gettext as _

from django_webhooks.access import Actor
from django_webhooks.conf import conf
from django_webhooks.list_filters import Filters
from django_webhooks.panel.mount import Link
from django_webhooks.panel.pages import Page, parse_key
from django_webhooks.profiles import Profile

CURSOR, SEARCH = "before", "q"
PAGE_SIZE = 50


class Usage:
    """What an actor's subscriptions use, read once for all of a list's filters."""

    def __init__(self, actor: Actor) -> None:
        self.pairs = actor.subscriptions(None).values_list("profile", "mode").distinct()

    @property
    def profiles(self) -> dict[str, Profile]:
        used = {profile for profile, _mode in self.pairs}
        return {name: profile for name, profile in conf.profiles.items() if name in used}

    @property
    def modes(self) -> set[str]:
        return {mode for _profile, mode in self.pairs}


@dataclass
class Filter:
    name: ClassVar[str]
    title: ClassVar[Any]

    # The actor whose rows are listed.
    actor: Actor
    usage: Usage
    value: str

    def choices(self) -> Mapping[str, Any]:
        raise NotImplementedError

    def parameters(self) -> dict[str, str]:
        """What the chosen value means to the page's `filterset_class`."""
        return {self.name: self.value}


class ListPage(Page):
    # The column that names a row in URLs and forms, and that the list is ordered by.
    key: ClassVar[str] = "id"
    filters: ClassVar[Sequence[type[Filter]]] = ()
    # Whether the first filter is shown as tabs. The others are menus.
    has_tabs: ClassVar[bool] = True
    filterset_class: ClassVar[type[Filters]] = Filters
    actions: ClassVar[Mapping[str, type[Page]]] = {}

    def rows(self) -> QuerySet[Any]:
        raise NotImplementedError

    def show(self, rows: list[Any], **context: Any) -> HttpResponse:
        raise NotImplementedError

    def search(self, rows: QuerySet[Any], text: str) -> QuerySet[Any]:
        return rows

    def page_after(self, rows: QuerySet[Any], cursor: Any) -> QuerySet[Any]:
        older = rows.filter(**{f"{self.key}__lt": cursor}) if cursor else rows
        return older.order_by(f"-{self.key}")

    def prepare(self) -> None:
        super().prepare()
        self.query = {}
        for name in (SEARCH, *(filter_.name for filter_ in self.filters)):
            # The period's menu and its day field share a name, and the day wins.
            values = [" ".join(v.replace("\0", "").split()) for v in self.request.GET.getlist(name)]
            if any(values):
                self.query[name] = next(filter(None, reversed(values)))

    def get(self, request: HttpRequest) -> HttpResponse:
        usage = Usage(self.listed)
        filters = [kind(self.listed, usage, self.query.get(kind.name, "")) for kind in self.filters]
        matching = self.narrow(filters)
        if SEARCH in self.query:
            matching = self.search(matching, self.query[SEARCH])
        cursor = parse_key(matching.model, request.GET.get(CURSOR, ""), self.key)
        rows = list(self.page_after(matching, cursor)[: PAGE_SIZE + 1])
        has_more = len(rows) > PAGE_SIZE
        return self.show(
            rows[:PAGE_SIZE],
            query=self.query,
            newest_url=self.link() if cursor else "",
            older_url=self.link(**{CURSOR: getattr(rows[-2], self.key)}) if has_more else "",
            **self.controls(filters),
        )

    def post(self, request: HttpRequest) -> Any:
        name, rows = request.POST.get("action", ""), self.rows()
        if name not in self.actions:
            raise PermissionDenied
        self.back_url = request.get_full_path()
        selected = request.POST.getlist("_selected_action")
        keys = [key for text in selected if (key := parse_key(rows.model, text, self.key))]
        chosen = rows.filter(**{f"{self.key}__in": keys})
        if not chosen.exists():
            return self.go_back(_("Select at least one row."), "warning")
        return self.mount.run_action(name, self.actions[name], chosen)

    def narrow(self, filters: Sequence[Filter]) -> QuerySet[Any]:
        """A value that means nothing matches nothing."""
        values: dict[str, str] = {}
        for filter_ in filters:
            if filter_.value:
                values |= filter_.parameters()
        filterset = self.filterset_class(self.listed, values, self.rows())
        rows: QuerySet[Any] = filterset.qs
        return rows if filterset.is_valid() else rows.none()

    def link(self, **changes: Any) -> str:
        query = {name: value for name, value in {**self.query, **changes}.items() if value}
        return f"{self.request.path}?{urlencode(query)}"

    def controls(self, filters: Sequence[Filter]) -> dict[str, Any]:
        """The tabs, the menus, and for each condition in force a link that removes it."""
        tabs, menus, active = [], [], []
        tabbed = filters[:1] if self.has_tabs else []
        if SEARCH in self.query:
            active.append(Link(f"“{self.query[SEARCH]}”", self.link(**{SEARCH: ""})))
        for filter_ in filters:
            choices = filter_.choices()
            if filter_ in tabbed:
                tabs = [
                    Link(label, self.link(**{filter_.name: value}), value == filter_.value)
                    for value, label in {"": _("All"), **choices}.items()
                ]
            elif len(choices) > 1 or filter_.value:
                menus.append((filter_, choices))
            if filter_.value:
                label = choices.get(filter_.value, filter_.value)
                active.append(Link(f"{filter_.title}: {label}", self.link(**{filter_.name: ""})))
        return {"tab_filter": tabbed, "tabs": tabs, "menus": menus, "active": active}
