"""The Django project under test: a shop whose orders are events."""
