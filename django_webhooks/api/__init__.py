"""The management API. Hosts mount it with `include("django_webhooks.urls")`."""
