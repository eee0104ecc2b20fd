"""Bodies as Java and .NET send them, under the servers that hosts run."""

import json
import os
import pickle
import socket
import subprocess
import sys
from urllib.parse import urlencode

import pytest
import requests
from django.db import connections

from django_webhooks.models import Subscription
from tests.polling.calls import ACKNOWLEDGMENT, FORM, JSON, POLLING, TOKEN, grant, ids
from tests.support.orders import STORE, emit_order

pytestmark = pytest.mark.django_db(transaction=True)

SERVERS = {
    "gunicorn": "gunicorn --bind fd://{} django.core.wsgi:get_wsgi_application()",
    "uvicorn": "uvicorn --fd {} --factory django.core.asgi:get_asgi_application",
}


@pytest.fixture(params=SERVERS)
def call(request, settings, tmp_path):
    chosen = {
        "DATABASES": {alias: connections[alias].settings_dict for alias in connections},
        "WEBHOOKS": settings.WEBHOOKS,
        "SECRET_KEY": settings.SECRET_KEY,
        "ROOT_URLCONF": settings.ROOT_URLCONF,
        "ALLOWED_HOSTS": ["127.0.0.1"],
    }
    (tmp_path / "settings.pickle").write_bytes(pickle.dumps(chosen))
    env = {
        **os.environ,
        "HOME": str(tmp_path),  # gunicorn puts its control socket there.
        "DJANGO_SETTINGS_MODULE": "tests.support.cluster_settings",
        "TEST_SETTINGS_FILE": str(tmp_path / "settings.pickle"),
    }
    with socket.create_server(("127.0.0.1", 0)) as sock, requests.Session() as session:
        command = [sys.executable, "-m", *SERVERS[request.param].format(sock.fileno()).split()]
        base, session.trust_env = f"http://127.0.0.1:{sock.getsockname()[1]}", False

        def call(method, path, **options):
            return session.request(method, base + path, timeout=120, **options)

        with subprocess.Popen(command, env=env, pass_fds=[sock.fileno()]) as server:
            yield call
            session.close()
            server.terminate()


def in_chunks(body):
    return iter([body[:7], body[7:]])


def test_any_charset_and_chunked_bodies_work(call, store, admin_client):
    form, latin_form = urlencode(grant(store)).encode(), f"{FORM}; charset=ISO-8859-1"
    for body in (form, in_chunks(form)):
        granted = call("POST", TOKEN, data=body, headers={"Content-Type": latin_form})
        assert granted.status_code == 200
    headers = {"Authorization": f"Bearer {granted.json()['access_token']}", "Content-Type": JSON}

    event = emit_order()
    assert ids(call("GET", POLLING, headers=headers)) == [event]
    done = call("POST", ACKNOWLEDGMENT, data=in_chunks(b'["%s"]' % event.encode()), headers=headers)
    assert (done.request.headers["Transfer-Encoding"], done.status_code) == ("chunked", 202)
    assert ids(call("GET", POLLING, headers=headers)) == []
    assert call("POST", TOKEN, data=in_chunks(bytes(20_000))).status_code == 413

    csrf = "a" * 32
    cookies = {"sessionid": admin_client.session.session_key, "csrftoken": csrf}
    headers = {"X-CSRFToken": csrf, "Content-Type": f"{JSON}; charset=ISO-8859-1"}
    fields = {"tenant": STORE, "mode": "POLLING", "description": "São João"}
    latin = json.dumps(fields, ensure_ascii=False).encode("latin-1")
    for body in (latin, in_chunks(latin)):
        made = call("POST", "/api/subscriptions/", data=body, headers=headers, cookies=cookies)
        assert made.status_code == 201, made.text
    assert Subscription.objects.filter(description="São João").count() == 2
