import pytest

from tests.hosts.projects.tenants.clients.models import Client


@pytest.fixture(scope="session", autouse=True)
def clients(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock():
        for name in ("acme", "globex"):
            Client(schema_name=name).save(verbosity=0)
