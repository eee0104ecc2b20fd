"""A consumer that polls and acknowledges, over HTTP."""

import json
import time
from contextlib import suppress

import requests

from faults.checker.records import Arrival
from faults.environment import environment


class Poller:
    def __init__(self, subscription: int, client_id: str, client_secret: str) -> None:
        self.subscription = subscription
        self.arrivals: list[Arrival] = []
        self._credentials = {"client_id": client_id, "client_secret": client_secret}
        self._session = requests.Session()
        self._session.trust_env = False

    def poll(self) -> None:
        """Errors are left to the checker, which sees that nothing arrives."""
        with suppress(requests.RequestException):
            if "Authorization" not in self._session.headers:
                form = {"grant_type": "client_credentials", **self._credentials}
                token = self._call("POST", "oauth/token", form=form).json()["access_token"]
                self._session.headers["Authorization"] = f"Bearer {token}"
            response = self._call("GET", "v1/events:polling")
            if response.status_code == 200:
                self._acknowledge(response.json())

    def _acknowledge(self, envelopes: list[dict[str, str]]) -> None:
        at, confirmed = time.time(), False
        with suppress(requests.RequestException):
            ids = [{"id": envelope["eventId"]} for envelope in envelopes]
            confirmed = self._call("POST", "v1/events/acknowledgment", body=ids).status_code == 202
        self.arrivals += [
            Arrival(self.subscription, "poll", json.dumps(envelope), at, time.time(), confirmed)
            for envelope in envelopes
        ]

    def _call(
        self,
        method: str,
        path: str,
        form: dict[str, str] | None = None,
        body: list[dict[str, str]] | None = None,
    ) -> requests.Response:
        url = f"http://127.0.0.1:{environment().web_port}/{path}"
        response = self._session.request(method, url, data=form, json=body, timeout=30)
        if response.status_code == 401:
            self._session.headers.pop("Authorization", None)
        response.raise_for_status()
        return response
