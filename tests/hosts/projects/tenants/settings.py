"""django-tenants, set up as the manual's recipe has it."""

from tests.hosts.projects import base_settings as base
from tests.hosts.projects.base_settings import *  # noqa: F403

SHARED_APPS = ["django_tenants", *base.INSTALLED_APPS, "tests.hosts.projects.tenants.clients"]
TENANT_APPS = ["tests.hosts.projects.tenants.orders"]
INSTALLED_APPS = [*SHARED_APPS, *TENANT_APPS]
TENANT_MODEL = "clients.Client"
TENANT_DOMAIN_MODEL = "clients.Domain"
DATABASES = {
    "default": {**base.DATABASES["default"], "ENGINE": "django_tenants.postgresql_backend"}
}
DATABASE_ROUTERS = ["django_tenants.routers.TenantSyncRouter"]
