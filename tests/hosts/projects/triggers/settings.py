from tests.hosts.projects import base_settings as base
from tests.hosts.projects.base_settings import *  # noqa: F403

INSTALLED_APPS = [*base.INSTALLED_APPS, "pghistory", "pgtrigger", "tests.hosts.projects.triggers"]
