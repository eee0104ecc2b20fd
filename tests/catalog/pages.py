"""Reads a rendered page as a browser would show it."""

from collections import defaultdict
from html.parser import HTMLParser

from django_webhooks.catalog.page import render_page


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.by_id, self._open, pieces = html, set(), defaultdict(str), [], []
        self._pieces = pieces
        self.feed(html)
        self.by_id = dict(self.by_id)
        self.text = " ".join("".join(pieces).split())

    @classmethod
    def of(cls, profile, language="en", **options):
        return cls(render_page(profile, language, **options))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag not in ("meta", "link", "input", "br"):
            self._open.append(dict(attrs).get("id"))
        if tag == "td":
            self.handle_data(" ")

    def handle_endtag(self, tag):
        self._open.pop()

    def handle_data(self, data):
        self._pieces.append(data)
        for id_ in filter(None, self._open):
            self.by_id[id_] += data

    @property
    def example_request(self):
        head, body = self.by_id["example-request"].split("\n\n", 1)
        return body.encode(), dict(line.split(": ", 1) for line in head.splitlines()[1:])
