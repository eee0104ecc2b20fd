from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("admin/", admin.site.urls),
    path("portal/", include("django_webhooks.portal.urls")),
    path("webhooks/", include("django_webhooks.urls")),
    path("open-delivery/", include("django_webhooks.polling.urls")),
]
