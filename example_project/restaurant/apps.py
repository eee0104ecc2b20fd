from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class RestaurantConfig(AppConfig):
    name = "example_project.restaurant"
    verbose_name = _("Restaurant")
