from contextlib import closing

import pytest

from django_webhooks import testing
from django_webhooks.conf import conf
from django_webhooks.worker.announcing import announce
from django_webhooks.worker.dispatcher import Dispatcher
from django_webhooks.worker.heartbeat import Heartbeat
from tests.support.sender import BlockingSender


@pytest.fixture
def dispatcher(db, receiver):
    """It posts as it is fed, and the test takes its other steps by hand."""
    client = BlockingSender(allowed_networks=conf.allowed_networks, ca_bundle=conf.ca_bundle)
    made = Dispatcher(testing._OneAtATime(client.post), Heartbeat(takes_share=True), announce)
    made.heartbeat.beat()
    with closing(client), closing(made.alarm):
        yield made
