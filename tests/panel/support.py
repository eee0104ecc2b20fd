"""Using the panel as a browser without scripts would."""

from html.parser import HTMLParser

from django.urls import reverse

from django_webhooks.models import AuditEntry, Subscription
from django_webhooks.panel import tickets

PREFIXES = {"admin": "admin:django_webhooks_", "portal": "django_webhooks_portal:"}
_prefix = None


def use(mount, monkeypatch):
    """Points `url` at this mount for one test."""
    monkeypatch.setattr(f"{__name__}._prefix", PREFIXES[mount])
    return mount


def url(name, *args):
    return reverse(_prefix + name, args=args)


def history_of(obj):
    own = {"subscription_id": obj.pk} if isinstance(obj, Subscription) else {"tenant": obj}
    entries = AuditEntry.objects.filter(**own).exclude(actor_name="").order_by("pk")
    return [(entry.actor_name, entry.message) for entry in entries]


def refreshes(response):
    return 'data-refresh="0"' not in response.text


def shown_once(response):
    return {copyable.id: copyable.value for copyable in response.context["values"]}


class _Fields(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self._select, self._textarea = {}, None, None

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        name = attrs.get("name")
        if tag == "input" and name:
            if name == "initial-events":
                self.values.setdefault(name, []).append(attrs["value"])
            elif attrs["type"] not in ("checkbox", "radio"):
                self.values[name] = attrs.get("value", "")
            elif "checked" in attrs:
                self.values.setdefault(name, []).append(attrs.get("value", "on"))
        elif tag == "select":
            self._select = name
        elif tag == "option" and ("selected" in attrs or self._select not in self.values):
            self.values[self._select] = attrs["value"]
        elif tag == "textarea":
            self._textarea = name

    def handle_data(self, data):
        if self._textarea:
            self.values[self._textarea] = data.removeprefix("\n").replace("\n", "\r\n")
            self._textarea = None


def fields_of(response):
    """What the page's form would post if nobody touched it."""
    parser = _Fields()
    parser.feed(response.text)
    return parser.values


def press(client, path, **data):
    """Presses a button that posts to `path`, and follows redirects."""
    return client.post(path, {"ticket": tickets.issue(), **data}, follow=True)


def submit(client, path, **changes):
    """Opens a form, changes some fields, posts it and follows redirects."""
    page = client.get(path)
    assert page.status_code == 200
    return client.post(path, {**fields_of(page), **changes}, follow=True)
