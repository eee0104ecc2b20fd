import pytest
from django.db import connection
from django.http import HttpResponse
from django.urls import path

from django_webhooks import registry
from django_webhooks.models import Event

pytestmark = pytest.mark.urls(__name__)


def emit(request, outcome):
    registry.find("test.ping").emit({"outcome": outcome})
    if outcome == "crash":
        raise RuntimeError
    return HttpResponse()


urlpatterns = [path("<outcome>", emit)]


def test_only_a_request_that_commits_sends_its_event(
    start_cluster, client, subscribe, ping, receiver, monkeypatch
):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    subscribe()
    start_cluster()

    with pytest.raises(RuntimeError):
        client.get("/crash")
    client.get("/commit")

    [request] = receiver.wait_for(1, timeout=30)
    assert request.json()["data"] == Event.objects.get().data == {"outcome": "commit"}
