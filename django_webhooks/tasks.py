"""What django-q runs for us.

Each takes only numbers, is harmless to repeat, and works for a few seconds before it hands the rest
to a new task: one that timed out would take its worker down.
"""

from time import monotonic

from django_webhooks import worker
from django_webhooks.models import BulkResend
from django_webhooks.worker import emails, upkeep
from django_webhooks.worker.qcluster import broker, schedule


def deliver_due() -> int:
    seconds = broker.slice_seconds()
    started = monotonic()
    attempts = worker.deliver_due(seconds=seconds)
    if attempts and monotonic() - started >= seconds:
        broker.enqueue("deliver_due")
    return attempts


def continue_resend(job_id: int) -> None:
    job = BulkResend.objects.filter(pk=job_id).first()
    if job and upkeep.resend(job, broker.slice_seconds()):
        broker.enqueue("continue_resend", job_id)


def continue_backfills(turn: int | None = None) -> None:
    next_turn = upkeep.backfill(turn, broker.slice_seconds())
    if next_turn is not None:
        broker.enqueue("continue_backfills", next_turn)


def send_notices() -> None:
    if emails.send_due(broker.slice_seconds()):
        broker.enqueue("send_notices")


def maintain(turn: int | None = None) -> None:
    """The scheduled task. It also picks up the work of any task that the broker lost."""
    schedule.skip_missed_runs()
    if turn is None and emails.due().exists():
        broker.enqueue("send_notices")
    if turn is None and BulkResend.objects.all().unfinished_backfills().exists():
        broker.enqueue("continue_backfills")
    next_turn = upkeep.maintain(turn, broker.slice_seconds())
    if next_turn is not None:
        broker.enqueue("maintain", next_turn)
