from django.urls import include, path

urlpatterns = [
    path("webhooks/", include("django_webhooks.urls")),
    path("docs/", include("django_webhooks.catalog.urls")),
    path("", include("tests.access.links")),
    path("open-delivery/", include("django_webhooks.polling.urls")),
]
