"""The routes of the portal."""

from django.urls import path

from django_webhooks.panel.routes import ROUTES, section_of
from django_webhooks.portal import pages, views
from django_webhooks.portal.views import page_view

PREFIXES = {
    "subscription": "subscriptions/",
    "delivery": "deliveries/",
    "event": "log/",
    "tenant": "tenants/",
}

app_name = "django_webhooks_portal"
urlpatterns = [
    path("", page_view(pages.HomePage), name="home"),
    path("enter/", views.enter, name="enter"),
    path("leave/", page_view(pages.LeavePage), name="leave"),
    path("switch/", page_view(pages.AllTenantsPage), name="tenants"),
    path("switch/<object_id>/", page_view(pages.SwitchPage), name="switch"),
    path("events/", page_view(pages.CatalogPage), name="catalog"),
    path("events/<profile>/", page_view(pages.GuidePage), name="guide"),
    path("theme.css", views.theme, name="theme"),
    *(
        path(
            PREFIXES[section_of(name)] + pattern.removesuffix("change/"), page_view(page), name=name
        )
        for name, (pattern, page) in ROUTES.items()
    ),
]
