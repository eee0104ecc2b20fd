"""The panel for customers, outside the admin. Include `django_webhooks.portal.urls`."""
