"""What an attempt means for its delivery and its endpoint. No database here."""

from datetime import datetime, timedelta

from django_webhooks.dispatch.job import Job
from django_webhooks.models import DisabledReason, NoticeKind, Offer, Status
from django_webhooks.models.sql.results import DeliveryColumns, EndpointColumns
from django_webhooks.profiles import Profile, Verdict
from django_webhooks.transport import Reason

# A blip that fails one burst of requests is no incident: see also the profile's `warn_after`.
WARN_AFTER_FAILURES = 3


def after_success(health: EndpointColumns, job: Job) -> list[NoticeKind]:
    health.failure_count, health.failing_since = 0, None
    if job.plan.settings.ordered and not job.delivery.at_once:
        health.resume_at = None
    if health.incident and not health.disabled_at:
        health.incident = ""
        return [NoticeKind.RECOVERED]
    return []


def after_failure(health: EndpointColumns, job: Job, now: datetime) -> list[NoticeKind]:
    outcome, verdict = job.outcome, job.verdict
    started_at = now - timedelta(seconds=job.duration)
    previous, health.last_failure_at = health.last_failure_at, started_at
    health.last_failure_reason, health.last_failure_status = outcome.reason.value, outcome.status
    if verdict.pause:
        _wait_until(health, now + verdict.pause)
    if health.disabled_at:
        return []
    if not health.failure_count:
        health.excused_failures, health.excused_seconds, previous = 0, 0, None
    health.failure_count += 1
    health.failing_since = health.failing_since or started_at
    # Our resolver may be the one at fault.
    excused = outcome.reason is Reason.DNS_TEMPORARY
    if excused:
        health.excused_failures += 1
        health.excused_seconds += max((started_at - (previous or started_at)).total_seconds(), 0)
    profile, lasted = job.plan.profile, now - health.failing_since
    notices = []
    if health.failure_count >= WARN_AFTER_FAILURES and lasted >= profile.warn_after:
        notices += _enter(health, NoticeKind.FAILING)
    failures = health.failure_count - health.excused_failures
    lasted -= timedelta(seconds=health.excused_seconds)
    if not excused and (reason := _reason_to_disable(profile, verdict, failures, lasted)):
        health.disabled_at, health.disabled_reason = now, reason.value
        # One that was reactivated and is disabled again needs telling again.
        health.incident = ""
        notices += _enter(health, NoticeKind.DISABLED)
    return notices


def reschedule(
    progress: DeliveryColumns,
    health: EndpointColumns,
    job: Job,
    now: datetime,
) -> None:
    """Sets the retry, or gives up."""
    verdict = job.verdict
    progress.failures += 1
    if verdict.retry_in is None or job.delivery.is_test:
        progress.status, progress.due_at = Status.FAILED.value, None
        progress.offer = progress.offer and Offer.OPEN.value
    elif job.plan.settings.ordered and not job.delivery.at_once:
        # It keeps its place at the front, and the whole queue waits.
        _wait_until(health, now + verdict.retry_in)
    else:
        progress.due_at = now + verdict.retry_in


def _reason_to_disable(
    profile: Profile, verdict: Verdict, failures: int, lasted: timedelta
) -> DisabledReason | None:
    if verdict.disable:
        return DisabledReason.GONE
    if profile.disable_after_failures and failures >= profile.disable_after_failures:
        return DisabledReason.FAILURES
    if profile.disable_after and lasted >= profile.disable_after:
        return DisabledReason.OUTAGE
    return None


def _enter(health: EndpointColumns, incident: NoticeKind) -> list[NoticeKind]:
    told, health.incident = health.incident, incident.value
    return [] if told == incident else [incident]


def _wait_until(health: EndpointColumns, moment: datetime) -> None:
    health.resume_at = max(moment, health.resume_at or moment)
