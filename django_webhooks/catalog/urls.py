from django.urls import path

from django_webhooks.catalog.views import page

app_name = "django_webhooks_catalog"
urlpatterns = [path("<str:profile>/", page, name="page")]
