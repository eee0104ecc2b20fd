import pytest
from django.core.checks import run_checks


@pytest.fixture
def found():
    """The short ids of our checks' messages, each of which must have a hint."""

    def found(databases=(), **options):
        messages = run_checks(tags=["webhooks"], databases=databases, **options)
        assert all(message.hint for message in messages)
        return [message.id.removeprefix("django_webhooks.") for message in messages]

    return found
