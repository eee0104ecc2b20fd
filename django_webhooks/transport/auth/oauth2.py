"""OAuth 2.0 client credentials towards a receiver."""

import re
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import lru_cache, partial
from math import inf
from time import monotonic
from urllib.parse import quote_plus
from weakref import WeakKeyDictionary

from django.utils import translation
from requests import Response

from django_webhooks.transport.auth.session import GRACE_SECONDS, GuardedSession, NoResponse
from django_webhooks.transport.exchange import Done
from django_webhooks.transport.outcome import Outcome, Phase, Reason
from django_webhooks.transport.resolver import in_thread, until_done
from django_webhooks.transport.sender import Sender
from django_webhooks.transport.stalls import STALLED
from django_webhooks.transport.target import Target
from django_webhooks.transport.tls import MAX_HOSTS

# For a token that names no lifetime. A 401 renews it sooner.
DEFAULT_SECONDS = 3600

_TOKEN = re.compile(r"[!-~]{1,16384}")
# Only this much of a refusal is kept: the rest of the body may repeat the secret.
_ERROR_CODE = re.compile(rb'"error"\s*:\s*"([a-z_]{1,40})"')

# A token and when it expires, or why there is none.
Grant = tuple[str, float] | Outcome


class AccessToken:
    """The access token of one tenant's credentials, which are only its key in the cache."""

    def __init__(self, *credentials: object) -> None:
        self.value = ""
        self.expires = -inf
        self.fetch: Future[Grant] | None = None


# A sender's tokens outlast the subscriptions that the worker knows at the moment.
_tokens: WeakKeyDictionary[Sender, Callable[..., AccessToken]] = WeakKeyDictionary()


class OAuth2:
    def __init__(self, credentials: Mapping[str, str]) -> None:
        """Takes the result of `clean_oauth2`."""
        self._credentials = frozenset(credentials.items())

    def __call__(
        self,
        sender: Sender,
        target: Target,
        headers: Mapping[str, str],
        body: bytes,
        deadline: float,
        done: Done,
        is_repeat: bool = False,
    ) -> None:
        began = monotonic()
        if sender not in _tokens:
            _tokens[sender] = lru_cache(MAX_HOSTS)(AccessToken)
        token_for = _tokens[sender]
        certificate = target.client_certificate
        token = token_for(target.tenant, certificate and certificate.fingerprint, self._credentials)

        def send() -> None:
            used = token.value
            target.token = token.value.encode()

            def check(outcome: Outcome) -> None:
                # Unless another request has renewed it already.
                if outcome.status == 401 and token.value == used:
                    token.expires = -inf
                if outcome.status != 401 or is_repeat:
                    done(outcome)
                elif sender.stalls.any_since(began):
                    done(STALLED)
                else:
                    self(sender, target, headers, body, deadline, done, is_repeat=True)

            bearer = {**headers, "Authorization": f"Bearer {used}"}
            sender.send(target, bearer, body, deadline, check)

        async def renew_and_send() -> None:
            is_expired = token.expires <= monotonic()
            ask = partial(self._fetch, sender, target, deadline)
            failure = await self._renew(token, ask, deadline) if is_expired else None
            if sender.stalls.any_since(began):
                done(STALLED)
            elif failure:
                done(failure)
            else:
                send()

        if token.expires > monotonic():
            send()
        else:
            sender.spawn(renew_and_send(), done)

    async def _renew(
        self, token: AccessToken, ask: Callable[[], Grant], deadline: float
    ) -> Outcome | None:
        """All who need the token wait for one fetch. Returns the outcome if that fails."""
        token.fetch = token.fetch or in_thread(ask)
        fetch = token.fetch
        await until_done(fetch, deadline + GRACE_SECONDS)
        if token.fetch is fetch:
            token.fetch = None
        if not fetch.done():
            return _failed(Outcome(Reason.TIMEOUT, phase=Phase.WAITING))
        if isinstance(result := fetch.result(), Outcome):
            return result
        token.value, token.expires = result
        return None

    def _fetch(self, sender: Sender, target: Target, deadline: float) -> Grant:
        oauth2 = dict(self._credentials)
        # The token URL gets the client certificate too, as RFC 8705 has it.
        server = target.at(oauth2["token_url"])
        session = GuardedSession(sender, server, deadline)
        headers = {"Accept": "application/json"}
        form = {"grant_type": "client_credentials", "scope": oauth2.get("scope") or None}
        client = {name: oauth2[name] for name in ("client_id", "client_secret")}
        try:
            response = session.call(headers, form, tuple(map(quote_plus, client.values())))
            # Servers must take HTTP Basic, but some take the credentials only in the form.
            if response.status_code in (400, 401):
                response = session.call(headers, form | client, None)
        except NoResponse:
            return _failed(session.adapter.outcome)
        if session.adapter.outcome.reason is Reason.OK and (granted := _read_token(response)):
            return granted
        code = _ERROR_CODE.search(response.content)
        said = code[1].decode() if code else "with no token"
        detail = f"The token URL answered {response.status_code} {said}"
        return Outcome(Reason.TOKEN, detail=detail, phase=Phase.WAITING)


def _read_token(response: Response) -> tuple[str, float] | None:
    try:
        grant = response.json()
        value = grant["access_token"]
        seconds = int(grant.get("expires_in") or DEFAULT_SECONDS)
        # Renewed early, so that it does not expire on the way.
        return (value, monotonic() + seconds * 0.9) if _TOKEN.fullmatch(value) else None
    except (KeyError, OverflowError, RecursionError, TypeError, ValueError):
        return None


def _failed(outcome: Outcome) -> Outcome:
    # These two must not count against the endpoint.
    if outcome.reason in (Reason.OUR_FAULT, Reason.DNS_TEMPORARY):
        return outcome
    with translation.override(None):
        return outcome._replace(reason=Reason.TOKEN, detail=f"Token URL: {outcome.reason.label}")
