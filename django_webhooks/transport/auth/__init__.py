"""How a request proves to its receiver who sends it. This is where `requests` comes in."""

from django_webhooks.transport.auth.certificates import ClientCertificate
from django_webhooks.transport.auth.credentials import clean_client_certificate, clean_oauth2
from django_webhooks.transport.auth.oauth2 import OAuth2
from django_webhooks.transport.auth.session import AuthClass

__all__ = ["AuthClass", "ClientCertificate", "OAuth2", "clean_client_certificate", "clean_oauth2"]
