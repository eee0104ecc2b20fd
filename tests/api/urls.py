from django.urls import include, path

urlpatterns = [
    path("webhooks/", include("django_webhooks.urls")),
    path("docs/", include("django_webhooks.catalog.urls")),
    path("portal/", include("django_webhooks.portal.urls")),
    path("open-delivery/", include("django_webhooks.polling.urls")),
]
