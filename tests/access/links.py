"""A URLconf with just the portal's entrance."""

from django.http import HttpResponse
from django.urls import include, path

entrance = [path("enter/", HttpResponse, name="enter")]
urlpatterns = [path("portal/", include((entrance, "django_webhooks_portal")))]
