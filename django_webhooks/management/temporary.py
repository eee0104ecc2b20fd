"""The subscription that `webhooks listen` makes for itself, delivers to, and takes away again."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import ip_network
from pathlib import Path

from django.core.exceptions import ValidationError
from django.db.models import Q

from django_webhooks import subscriptions, tenants, worker
from django_webhooks.conf import conf
from django_webhooks.models import Secret, Subscription, Worker, database
from django_webhooks.transport import Sender

DESCRIPTION = "manage.py webhooks listen"
LOOPBACK = [ip_network("127.0.0.1/32")]

_TEMPORARY = Q(description=DESCRIPTION, masked_url__startswith="https://127.0.0.1:")


@contextmanager
def subscription_to(
    url: str, ca_path: Path, *, tenant: str | None, profile: str, events: Sequence[str]
) -> Iterator[tuple[Subscription, Callable[[], int]]]:
    """Yields it, and a function that delivers to it. Only this process trusts `ca_path`."""
    with ExitStack() as stack:
        # Leased before any worker can see it, and deleted before the lease is given up.
        with database.atomic():
            subscription = subscriptions.subscribe(
                tenant=tenant,
                url=url,
                profile=profile,
                events=events,
                description=DESCRIPTION,
                allowed_networks=LOOPBACK,
                max_in_flight=1,  # So that events are printed in their order.
            ).subscription
            sender = Sender(LOOPBACK, str(ca_path), None, conf.user_agent)
            deliver = stack.enter_context(worker.reserved(subscription, sender))
        stack.callback(_remove, subscription)
        yield subscription, deliver


def remove_abandoned(*, sparing: Sequence[int] = ()) -> None:
    """Deletes killed listeners' subscriptions, whose lease has lapsed or passed to a worker."""
    listeners = Worker.objects.beating().filter(takes_share=False).values("pk")
    abandoned = (
        Subscription.objects.live().filter(_TEMPORARY).exclude(endpoint__worker__in=listeners)
    )
    for subscription in abandoned.exclude(pk__in=sparing):
        _remove(subscription)


def _remove(subscription: Subscription) -> None:
    # It may have been deleted already, in the panel or by another listener.
    with suppress(ValidationError), database.atomic():
        tenants.lock(subscription.tenant)
        subscriptions.delete(subscription)
        if subscription.profile in conf.profiles and subscription.get_profile().secret_per_tenant:
            _forget_unseen_secret(subscription)


def _forget_unseen_secret(subscription: Subscription) -> None:
    """Deletes a secret that a listener made, so its first real subscription shows one."""
    sharing = Subscription.objects.filter(tenant=subscription.tenant, profile=subscription.profile)
    if not sharing.filter(~_TEMPORARY | Q(deleted_at=None)).exists():
        first = sharing.earliest("created_at")
        Secret.objects.of(subscription).filter(created_at__gte=first.created_at).delete()
