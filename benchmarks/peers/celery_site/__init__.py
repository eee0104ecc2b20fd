"""The host project of django-webhook. It runs in the peer's own environment."""
