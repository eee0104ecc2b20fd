from django.contrib import admin
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path
from django.views.generic import RedirectView, TemplateView
from drf_spectacular.views import SpectacularSwaggerView

from example_project.restaurant.views import OrderView

api_docs = SpectacularSwaggerView.as_view(url_name="django_webhooks_api:schema", title="Webhooks")
integrations = TemplateView.as_view(template_name="integrations.html")

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="integrations")),
    path("login/", LoginView.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("integrations/", login_required(integrations), name="integrations"),
    path("portal/", include("django_webhooks.portal.urls")),
    path("admin/", admin.site.urls),
    path("webhooks/", include("django_webhooks.urls")),
    path("open-delivery/", include("django_webhooks.polling.urls")),
    path("open-delivery/v1/orders/<pk>", OrderView.as_view(), name="order"),
    path("docs/api/", login_required(api_docs), name="api-docs"),
    path("docs/webhooks/", include("django_webhooks.catalog.urls")),
]
