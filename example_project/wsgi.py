"""What a production server loads. `runserver` does not use it."""

import os

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "example_project.settings")

if settings.DEBUG:
    raise ImproperlyConfigured(
        "These are development settings. To deploy, set DJANGO_SECRET_KEY and SITE_URL."
    )

application = get_wsgi_application()
