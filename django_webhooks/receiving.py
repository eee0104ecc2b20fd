"""For a Django project that receives webhooks. It needs no entry in INSTALLED_APPS."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from functools import wraps
from typing import Any, TypeVar, cast

from asgiref.sync import async_to_sync, iscoroutinefunction, sync_to_async
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse, RawPostDataException, UnreadablePostError
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.debug import sensitive_variables

from django_webhooks.profiles import InvalidSignature, Profile
from django_webhooks.profiles.signing import TOLERANCE

logger = logging.getLogger("django_webhooks.receiving")

Secrets = str | Sequence[str] | None
View = TypeVar("View", bound=Callable[..., Any])


def verify_webhook(
    profile: Profile,
    *,
    secret: Secrets | Callable[..., Secrets | Awaitable[Secrets]],
    tolerance: timedelta = TOLERANCE,
) -> Callable[[View], View]:
    """Run the view only for a recent request signed as `profile` says; answer others with 401.

    `secret` is a string, several strings, or a function of the request and the view's keyword
    arguments that returns them. The signature takes the place of CSRF token and login.
    """
    _check_arguments(profile, secret, tolerance)

    @sensitive_variables()
    def refusal(request: HttpRequest, kwargs: dict[str, Any]) -> HttpResponse | None:
        try:
            # Read first: once the function has parsed a form, the raw body is gone.
            body = _read_body(request)
            if not callable(secret):
                secrets = secret
            else:
                look_up: Any = async_to_sync(secret) if iscoroutinefunction(secret) else secret
                secrets = look_up(request, **kwargs)
            profile.verify_any(body, request.headers, secrets, tolerance=tolerance)
        except InvalidSignature as cause:
            # The cause would tell a stranger which URLs have a secret, so only the log has it.
            logger.warning("Refused a webhook at %r. %s", request.path, cause)
            return HttpResponse("Invalid signature.", status=401, content_type="text/plain")
        return None

    def decorate(view: View) -> View:
        def guard(request: HttpRequest, /, *args: Any, **kwargs: Any) -> Any:
            return refusal(request, kwargs) or view(request, *args, **kwargs)

        async def async_guard(request: HttpRequest, /, *args: Any, **kwargs: Any) -> Any:
            # In a thread, so that the secret's function may use the ORM.
            refused = await sync_to_async(refusal)(request, kwargs)
            return refused or await view(request, *args, **kwargs)

        guarded = wraps(view)(async_guard if iscoroutinefunction(view) else guard)
        return cast(View, login_not_required(csrf_exempt(guarded)))

    return decorate


def _read_body(request: HttpRequest) -> bytes:
    try:
        return request.body
    except (RawPostDataException, RequestDataTooBig, UnreadablePostError, ValueError) as error:
        raise InvalidSignature(f"The body cannot be read ({type(error).__name__}).") from error


def _check_arguments(profile: object, secret: object, tolerance: object) -> None:
    if not isinstance(profile, Profile):
        raise TypeError("verify_webhook() takes a profile instance, such as Standard().")
    if not isinstance(tolerance, timedelta):
        raise TypeError("tolerance must be a timedelta.")
    if not callable(secret):
        secrets = secret if isinstance(secret, (list, tuple)) else [secret]
        if not all(one is None or isinstance(one, str) for one in secrets):
            raise TypeError("secret must be a string, a list of strings or a function.")
