SECRET_KEY = "development"
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "django_q", "django_webhooks"]
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
Q_CLUSTER = {"orm": "default", "timeout": 60, "retry": 90}
