"""django-oauth-toolkit's token endpoint, over HTTPS.

python -m tests.transport.oauth_server DIRECTORY CLIENT_ID CLIENT_SECRET, with DIRECTORY/server.pem.
It prints its port. /whoami answers 200 to a valid token with the scope "write".
"""

import socket
import sys

import django
import uvicorn
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.management import call_command
from django.http import HttpResponse
from django.urls import path

directory, client_id, client_secret = sys.argv[1:]
settings.configure(
    SECRET_KEY="test",
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "oauth2_provider"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{directory}/db"}},
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
)
django.setup()

from oauth2_provider.decorators import protected_resource  # noqa: E402
from oauth2_provider.models import Application  # noqa: E402
from oauth2_provider.views import TokenView  # noqa: E402

urlpatterns = [
    path("token", TokenView.as_view()),
    path("whoami", protected_resource(["write"])(lambda request: HttpResponse())),
]
call_command("migrate", verbosity=0)
Application.objects.create(
    client_id=client_id,
    client_secret=client_secret,
    client_type="confidential",
    authorization_grant_type="client-credentials",
)
sock = socket.create_server(("127.0.0.1", 0))
print(sock.getsockname()[1], flush=True)
config = uvicorn.Config(
    get_asgi_application(), ssl_certfile=f"{directory}/server.pem", lifespan="off", access_log=False
)
uvicorn.Server(config).run([sock])
