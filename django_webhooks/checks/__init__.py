"""System checks. Their ids are stable, and listed in docs/settings.md."""

from django.core.checks import Tags, register

from django_webhooks.checks import cascades, database, declarations, schemas, setting

register(setting.check_setting, "webhooks")
register(declarations.check_event_types, "webhooks")
register(declarations.check_templates, "webhooks")
register(cascades.check_cascades, "webhooks")
register(database.check_routing, "webhooks")
register(database.check_options, "webhooks")
register(schemas.check_apps, "webhooks")
register(schemas.check_tenants, "webhooks")
register(database.check_contents, "webhooks", Tags.database)
