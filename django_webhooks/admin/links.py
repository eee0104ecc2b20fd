"""A link from an object's own admin page to the deliveries of its events."""

from typing import Any

from django.contrib import admin
from django.db.models import Model
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _

from django_webhooks.events import search


class DeliveriesLinkMixin:
    """Gives a `ModelAdmin` the read-only field `webhook_deliveries`."""

    admin_site: Any

    @admin.display(description=_("Webhooks"))
    def webhook_deliveries(self, obj: Model) -> str:
        if obj._state.adding:
            return str(self.admin_site.empty_value_display)
        url = reverse("admin:django_webhooks_delivery_changelist", current_app=self.admin_site.name)
        query = urlencode({"q": search.object_key(obj)})
        return format_html('<a href="{}?{}">{}</a>', url, query, _("See its deliveries"))
