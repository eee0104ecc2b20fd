"""Stand-ins for Slack, Discord and Teams, which enforce the rules in each service's docs.

Each keeps the messages that it took as their readers would see them, with "<live>" in the place of
anything that the service would act on: a mention, a disguised link, a style, a template.
"""

import html
import re

from tests.support.receiver import Response


class Service:
    per_second = 1
    retry_after = "1"

    def __init__(self):
        self.shown, self.statuses, self._times = [], [], []

    def __call__(self, request):
        # The margin is for a loaded machine, which can delay one request and not the next.
        recent = [time for time in self._times if request.monotonic - time < 0.5]
        if len(recent) >= self.per_second:
            response = Response(429, {"Retry-After": self.retry_after})
        else:
            self._times.append(request.monotonic)
            assert request.headers["Content-Type"] == "application/json"
            response = self.take(request)
        self.statuses.append(response.status)
        return response


class SlackService(Service):
    def take(self, request):
        message = request.json()
        if not message.get("text") or len(message["blocks"]) > 50:
            return Response(400, body=b"invalid_payload")
        lines = [
            "".join(map(self.render, section["elements"]))
            for block in message["blocks"]
            for section in block["elements"]
        ]
        texts = [
            e.get("text") for b in message["blocks"] for s in b["elements"] for e in s["elements"]
        ]
        if "" in texts or len("".join(lines)) > 3000:
            return Response(400, body=b"invalid_blocks")
        if html.unescape(re.sub("<.*?>", "<live>", message["text"])) != lines[0]:
            lines.append("<live>")
        self.shown.append("\n".join(lines))
        return Response(200, body=b"ok")

    def render(self, element):
        if element["type"] == "link" and "text" not in element:
            return element["url"]
        return element["text"] if element["type"] == "text" else "<live>"


class DiscordService(Service):
    retry_after = "0.75"
    TOKEN = re.compile(
        r"\\(?P<escaped>[^0-9A-Za-z\s])|<(?P<link>https?://[^\s<>]+)>"
        r"|(?P<live>[*_~`|<\[@]|:\w+:|^(?:#|>|-|\d+\.) )",
        re.MULTILINE,
    )
    OUR_BOLD = re.compile(r"^\*\*((?:\\.|[^\\*])+)\*\*", re.MULTILINE)

    def take(self, request):
        message = request.json()
        if not 0 < len(message["content"]) <= 2000:
            return Response(400, body=b'{"code": 50035}')
        plain = self.OUR_BOLD.sub(r"\1", message["content"])
        text = self.TOKEN.sub(lambda token: token["escaped"] or token["link"] or "<live>", plain)
        self.shown.append(text if message.get("allowed_mentions") == {"parse": []} else "<live>")
        return Response(200 if "wait=true" in request.path else 204)


class TeamsService(Service):
    per_second = 4

    def take(self, request):
        if max(len(request.body), len(request.body.decode().encode("utf-16"))) > 28_000:
            return Response(413)
        [attachment] = request.json()["attachments"]
        if attachment["contentType"] != "application/vnd.microsoft.card.adaptive":
            return Response(400)
        card = attachment["content"]
        lines = [
            "".join(run["text"] for run in block["inlines"])
            if block["type"] == "RichTextBlock" and "msteams" not in card
            else "<live>"
            for block in card["body"]
        ]
        text = re.sub(r"\{\{(DATE|TIME)\(.*?\)\}\}", "<live>", "\n".join(lines))
        self.shown.append(text.replace("\u200b", ""))
        return Response(202)
