"""The packages that can share a project, since they change only the models that use them."""

from tests.hosts.projects import base_settings as base
from tests.hosts.projects.base_settings import *  # noqa: F403

INSTALLED_APPS = [
    "modeltranslation",
    *base.INSTALLED_APPS,
    "auditlog",
    "concurrency",
    "debug_toolbar",
    "django_extensions",
    "djmoney",
    "mptt",
    "ordered_model",
    "parler",
    "polymorphic",
    "reversion",
    "safedelete",
    "simple_history",
    "softdelete",
    "taggit",
    "treebeard",
    "tests.hosts.projects.common",
]
LANGUAGES = [("en", "English"), ("de", "German")]
CURRENCIES = ["EUR", "USD"]
ROOT_URLCONF = "tests.hosts.projects.common.urls"
MIDDLEWARE = ["debug_toolbar.middleware.DebugToolbarMiddleware"]
DEBUG_TOOLBAR_PANELS = ["debug_toolbar.panels.sql.SQLPanel"]
DEBUG_TOOLBAR_CONFIG = {"SHOW_TOOLBAR_CALLBACK": lambda request: True, "IS_RUNNING_TESTS": False}
