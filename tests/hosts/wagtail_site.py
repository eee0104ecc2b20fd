"""An editor drafts, publishes, unpublishes, schedules and deletes."""

from datetime import timedelta

import time_machine
from django.core.management import call_command
from django.db import connection
from django.urls import include, path
from django.utils import timezone

from tests.hosts import site

urlpatterns = []


def main():
    apps = ["django.contrib.auth", "django.contrib.contenttypes", "taggit", "wagtail.search"]
    site.start([*apps, "wagtail"])
    call_command("migrate", verbosity=0)

    from wagtail.fields import RichTextField
    from wagtail.models import Page, Site

    class ArticlePage(Page):
        body = RichTextField(blank=True)

        class Meta:
            app_label = "recipe"

    urlpatterns.append(path("", include("wagtail.urls")))
    with connection.schema_editor() as editor:
        editor.create_model(ArticlePage)
    site.listen("site")
    home = Site.objects.get().root_page

    market = home.add_child(instance=ArticlePage(title="Draft", slug="market", live=False))
    market.save_revision()
    market.title = "Market day"
    market.save_revision().publish()
    ArticlePage.objects.get().unpublish()

    an_hour_ago = timezone.now() - timedelta(hours=1)
    later = ArticlePage(title="Scheduled", slug="later", live=False, go_live_at=an_hour_ago)
    with time_machine.travel(an_hour_ago - timedelta(days=1)):
        home.add_child(instance=later).save_revision().publish()
    call_command("publish_scheduled")
    Page.objects.get(slug="later").delete()
    site.deliver()


if __name__ == "__main__":
    main()
