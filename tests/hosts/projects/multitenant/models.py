from django.db import models
from django_multitenant.fields import TenantForeignKey
from django_multitenant.models import TenantModel


class Account(TenantModel):
    class TenantMeta:
        tenant_field_name = "id"


class Project(TenantModel):
    account = models.ForeignKey(Account, models.CASCADE)
    name = models.CharField(max_length=20, default="")

    class TenantMeta:
        tenant_field_name = "account_id"


class Task(TenantModel):
    account = models.ForeignKey(Account, models.CASCADE)
    project = TenantForeignKey(Project, models.CASCADE, related_name="tasks")

    class TenantMeta:
        tenant_field_name = "account_id"
