"""Using the panel as a browser without scripts would."""

from html.parser import HTMLParser

from django.contrib.admin.models import LogEntry
from django.urls import reverse


def url(name, *args):
    return reverse(f"admin:django_webhooks_{name}", args=args)


def history_of(obj):
    entries = LogEntry.objects.filter(content_type__model=obj._meta.model_name, object_id=obj.pk)
    return [(entry.user.get_username(), entry.change_message) for entry in entries.order_by("pk")]


class _Fields(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self._select, self._textarea = {}, None, None

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        name = attrs.get("name")
        if tag == "input" and name:
            if attrs["type"] not in ("checkbox", "radio"):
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


def submit(client, path, **changes):
    """Opens a form, changes some fields, posts it and follows redirects."""
    page = client.get(path)
    assert page.status_code == 200
    return client.post(path, {**fields_of(page), **changes}, follow=True)
