from django.urls import include, path

urlpatterns = [
    path("webhooks/", include("django_webhooks.urls")),
    path("open-delivery/", include("django_webhooks.polling.urls")),
]
