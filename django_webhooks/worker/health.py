"""What an attempt means for its delivery and its endpoint. No database here."""

from datetime import UTC, datetime, timedelta

from django_webhooks.models import DisabledReason, NoticeKind, Offer, Status
from django_webhooks.queue.results import DeliveryColumns, EndpointColumns
from django_webhooks.transport import Reason
from django_webhooks.worker.job import Job

# A blip that fails one burst of requests is no incident: see also the profile's `warn_after`.
WARN_AFTER_FAILURES = 3
# The wait after a request could not be built.
PUT_OFF = timedelta(minutes=1)


def after_success(health: EndpointColumns, job: Job) -> list[NoticeKind]:
    health.failure_count, health.failing_since = 0, None
    if _keeps_its_place(job):
        health.resume_at = None
    if health.incident and not health.disabled_at:
        health.incident = ""
        return [NoticeKind.RECOVERED]
    return []


def after_failure(health: EndpointColumns, job: Job, now: datetime) -> list[NoticeKind]:
    outcome, started_at = job.outcome, now - timedelta(seconds=job.duration)
    previous, health.last_failure_at = health.last_failure_at, started_at
    health.last_failure_reason, health.last_failure_status = outcome.reason.value, outcome.status
    if job.verdict.pause:
        _wait_until(health, now + job.verdict.pause)
    if health.disabled_at:
        return []
    if not health.failure_count:
        health.excused_failures, health.excused_seconds, previous = 0, 0, None
    health.failure_count += 1
    health.failing_since = health.failing_since or started_at
    lasted, notices = now - health.failing_since, []
    if health.failure_count >= WARN_AFTER_FAILURES and lasted >= job.plan.profile.warn_after:
        notices += [] if health.incident == NoticeKind.FAILING else [NoticeKind.FAILING]
        health.incident = NoticeKind.FAILING.value
    if outcome.reason is Reason.DNS_TEMPORARY:  # Our resolver may be the one at fault.
        health.excused_failures += 1
        health.excused_seconds += max((started_at - (previous or started_at)).total_seconds(), 0)
    elif reason := _why_disable(health, job, lasted):
        health.disabled_at, health.disabled_reason = now, reason.value
        health.incident = NoticeKind.DISABLED.value
        notices.append(NoticeKind.DISABLED)
    return notices


def reschedule(progress: DeliveryColumns, health: EndpointColumns, job: Job, now: datetime) -> bool:
    """Counts a failed attempt, and sets the retry. Returns True if it gives up instead."""
    progress.attempt_count += 1
    progress.last_attempt_at = datetime.fromtimestamp(job.started_at, UTC)
    # If it was cleared or resent while in flight, that decision stands.
    if progress.status != Status.PENDING or progress.failures != job.delivery.failures:
        return False
    progress.failures += 1
    if (wait := job.verdict.retry_in) is None or job.delivery.is_test:
        progress.status, progress.due_at = Status.FAILED.value, None
        progress.offer = progress.offer and Offer.OPEN.value
    elif _keeps_its_place(job):
        _wait_until(health, now + wait)
    else:
        progress.due_at = now + wait
    return progress.status == Status.FAILED


def put_off(progress: DeliveryColumns, health: EndpointColumns, job: Job, now: datetime) -> None:
    """For a request that could not be built, which uses up no attempt."""
    if not progress.due_at:  # It was cleared meanwhile.
        return
    # One whose event is gone will never be sent, so nothing waits for it.
    if _keeps_its_place(job) and job.delivery.has_event:
        _wait_until(health, now + PUT_OFF)
    else:
        progress.due_at = now + PUT_OFF


def _keeps_its_place(job: Job) -> bool:
    """Whether it stays at the front until it is done, while the whole queue waits."""
    return job.plan.settings.ordered and not job.delivery.at_once


def _why_disable(health: EndpointColumns, job: Job, lasted: timedelta) -> DisabledReason | None:
    most, longest = job.plan.profile.disable_after_failures, job.plan.profile.disable_after
    if job.verdict.disable:
        return DisabledReason.GONE
    if most and health.failure_count - health.excused_failures >= most:
        return DisabledReason.FAILURES
    if longest and lasted - timedelta(seconds=health.excused_seconds) >= longest:
        return DisabledReason.OUTAGE
    return None


def _wait_until(health: EndpointColumns, moment: datetime) -> None:
    health.resume_at = max(moment, health.resume_at or moment)
