"""A site with both mounts."""

from django.contrib import admin
from django.urls import include, path

without_polling = [
    path("admin/", admin.site.urls),
    path("portal/", include("django_webhooks.portal.urls")),
]
urlpatterns = [
    *without_polling,
    path("webhooks/", include("django_webhooks.urls")),
    path("open-delivery/", include("django_webhooks.polling.urls")),
    path("docs/", include("django_webhooks.catalog.urls")),
]
