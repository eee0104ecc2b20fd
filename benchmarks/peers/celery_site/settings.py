import json
import os
import warnings

import requests.adapters

warnings.filterwarnings("ignore", "Accessing the database during app initialization")

SECRET_KEY = "benchmarks"
DEBUG = False
INSTALLED_APPS = ["django_webhook", "benchmarks.shop"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES = {"default": json.loads(os.environ["BENCH_DATABASE"])}
DJANGO_WEBHOOK = {"MODELS": ["shop.Order"], "USE_CACHE": True, "STORE_EVENTS": True}

CELERY_BROKER_URL = os.environ["BENCH_REDIS"]
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 32
# Celery would otherwise connect to the database anew for each task.
CELERY_DB_REUSE_MAX = 10**9

# django-webhook has no setting for this, and loads the file for every request. Ours holds one
# certificate, so it is much faster here than with the public authorities.
vars(requests.adapters)["DEFAULT_CA_BUNDLE_PATH"] = os.environ["BENCH_CA"]
