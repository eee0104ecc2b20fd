import os

SECRET_KEY = "test"
INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django_q",
    "rest_framework",
    "django_webhooks",
]
ALLOWED_HOSTS = ["testserver"]
ROOT_URLCONF = "tests.api.host.urls"
DATABASES = {
    "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:", "ATOMIC_REQUESTS": True}
}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
Q_CLUSTER = {"orm": "default", "timeout": 60, "retry": 90}
USE_TZ = False
TIME_ZONE = "Asia/Tokyo"
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["rest_framework.authentication.BasicAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.AllowAny"],
    "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.PageNumberPagination",
    "DEFAULT_FILTER_BACKENDS": ["rest_framework.filters.OrderingFilter"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.StaticHTMLRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.FormParser"],
    "DEFAULT_VERSIONING_CLASS": "rest_framework.versioning.NamespaceVersioning",
    "DEFAULT_THROTTLE_CLASSES": ["rest_framework.throttling.UserRateThrottle"],
    "DEFAULT_THROTTLE_RATES": {"user": "1/day"},
    "DEFAULT_SCHEMA_CLASS": os.environ["SCHEMA_CLASS"],
    "ALLOWED_VERSIONS": ["v1"],
    "EXCEPTION_HANDLER": "builtins.print",
    "UNAUTHENTICATED_USER": None,
    "PAGE_SIZE": 1,
    "DATETIME_FORMAT": "%d/%m/%Y",
    "DATETIME_INPUT_FORMATS": ["%d/%m/%Y"],
}
SPECTACULAR_SETTINGS = {"CAMELIZE_NAMES": True, "COMPONENT_SPLIT_REQUEST": True}
