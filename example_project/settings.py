"""Settings of the example project.

Without DJANGO_SECRET_KEY they are for development: the site answers only as localhost, and
wsgi.py refuses to load. With it, every development allowance is gone.
"""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
import django
from django.core.exceptions import ImproperlyConfigured

from django_webhooks.profiles import Discord, MeuPedido, Slack, Standard, Teams, Typedit

BASE_DIR = Path(__file__).resolve().parent

# What django-webhooks needs: three apps and a django-q cluster. WEBHOOKS is optional.

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_q",
    "rest_framework",
    "django_webhooks",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "example_project.newsroom",
    "example_project.restaurant",
]
Q_CLUSTER = {"orm": "default", "timeout": 60, "retry": 90, "workers": 2}
WEBHOOKS: dict[str, Any] = {
    "PROFILES": {
        "standard": Standard(),
        "typedit": Typedit(),
        "meupedido": MeuPedido(),
        "slack": Slack(),
        "discord": Discord(),
        "teams": Teams(),
    },
    "PROFILES_FOR_TENANT": "example_project.integrations.profiles_for",
    "PORTAL": {"NAME": "Exemplo", "COLOR": "#7a2e12", "FRAME_ANCESTORS": ["'self'"]},
}

# Development or production

DEBUG = "DJANGO_SECRET_KEY" not in os.environ

if DEBUG:
    SECRET_KEY = "django-insecure-development-only"
    SITE_URL = "http://127.0.0.1:8000"
    ALLOWED_HOSTS = ["localhost", "127.0.0.1"]
    WEBHOOKS["ALLOWED_NETWORKS"] = ["127.0.0.0/8"]
    if django.VERSION >= (6, 1):
        MAILERS = {"default": {"BACKEND": "django.core.mail.backends.console.EmailBackend"}}
    else:
        EMAIL_BACKEND = "django.core.mail.backends.console.EmailBackend"
else:
    SECRET_KEY = os.environ["DJANGO_SECRET_KEY"]
    SITE_URL = os.environ.get("SITE_URL", "").strip().rstrip("/")
    if urlsplit(SITE_URL).scheme != "https":
        raise ImproperlyConfigured("Set SITE_URL to the site's https:// address.")
    ALLOWED_HOSTS = [urlsplit(SITE_URL).hostname or ""]
    CSRF_COOKIE_SECURE = SESSION_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_HSTS_SECONDS = 3600

WEBHOOKS["BASE_URL"] = SITE_URL

# Database

DATABASES = {
    "default": dj_database_url.config(default=f"sqlite:///{BASE_DIR.parent / 'example.sqlite3'}")
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

if DATABASES["default"]["ENGINE"] == "django.db.backends.sqlite3":
    # The web server and the workers write at once: make them queue instead of failing.
    DATABASES["default"]["OPTIONS"] = {
        "init_command": "PRAGMA journal_mode=WAL",
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
    }
elif DATABASES["default"]["ENGINE"] == "django.db.backends.mysql":
    import pymysql

    pymysql.install_as_MySQLdb()

# Language

LANGUAGE_CODE = "pt-br"
LANGUAGES = [("pt-br", "Português"), ("en", "English")]
LOCALE_PATHS = [BASE_DIR / "locale"]
TIME_ZONE = "America/Sao_Paulo"

# The rest is a stock Django project.

ROOT_URLCONF = "example_project.urls"
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "example_project.middleware.SiteLanguageMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "static/"
STATIC_ROOT = BASE_DIR.parent / "build" / "static"
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "integrations"
SPECTACULAR_SETTINGS = {"SWAGGER_UI_DIST": "SIDECAR", "SWAGGER_UI_FAVICON_HREF": "SIDECAR"}
