"""What django-q runs for us. Each takes only ids, and is harmless to repeat."""

from django_webhooks import deliveries, dispatch
from django_webhooks.models import BulkResend


def deliver_due() -> int:
    return dispatch.deliver_due()


def continue_resend(job_id: int) -> None:
    for job in BulkResend.objects.filter(pk=job_id):
        while deliveries.resend_slice(job):
            pass
