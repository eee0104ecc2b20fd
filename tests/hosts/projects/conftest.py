import os

import pytest
from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction

from tests.support.oracle import oracle  # noqa: F401


@pytest.fixture(scope="session")
def django_db_modify_db_settings(tmp_path_factory, django_db_blocker):
    """Gives the project its own database, and migrations made by the installed packages."""
    database = connection.settings_dict
    if connection.vendor == "sqlite":
        # `makemigrations` opens the real database, and would leave its file in the repository.
        database["NAME"] = database["TEST"]["NAME"]
    else:
        database["TEST"]["NAME"] = f"test_{database['NAME']}_{os.getpid()}"
    labels = [app.label for app in apps.get_app_configs() if app.name.startswith(__package__)]
    directory = tmp_path_factory.mktemp("migrations")
    settings.MIGRATION_MODULES = {label: f"{label}_migrations" for label in labels}
    for module in settings.MIGRATION_MODULES.values():
        (directory / module).mkdir()
        (directory / module / "__init__.py").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(directory)
        with django_db_blocker.unblock():
            call_command("makemigrations", *labels, verbosity=0)
            connection.close()
        yield


@pytest.fixture
def transactional_db(django_db_setup, django_db_blocker):
    """Empties only this app's tables. A whole flush would take longer than most tests."""
    with django_db_blocker.unblock():
        yield
        with connection.constraint_checks_disabled(), transaction.atomic():
            for model in apps.get_app_config("django_webhooks").get_models():
                connection.cursor().execute(f"DELETE FROM {model._meta.db_table}")
