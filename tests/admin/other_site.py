"""A URLconf with the panel on a site of its own, and nothing else."""

from django.contrib.admin import AdminSite
from django.urls import path

from django_webhooks.admin import register

site = AdminSite(name="partners")
site.add_action(lambda model_admin, request, queryset: None, "site_wide")
register(site)

urlpatterns = [path("partners/", site.urls)]
