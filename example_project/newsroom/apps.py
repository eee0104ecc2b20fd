from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class NewsroomConfig(AppConfig):
    name = "example_project.newsroom"
    verbose_name = _("Newsroom")
