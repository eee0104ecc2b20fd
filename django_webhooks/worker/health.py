"""What an attempt means for its delivery and its endpoint. No database here."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from django_webhooks.models import DisabledReason, NoticeKind, Offer, Status
from django_webhooks.models.endpoint import add_to_tally, hour_of
from django_webhooks.queue.recording import DeliveryState, Health
from django_webhooks.transport import Reason
from django_webhooks.worker.job import Job

# A blip that fails one burst of requests is no incident: see also the profile's `warn_after`.
WARN_AFTER_FAILURES = 3
# The wait after a request could not be built.
PUT_OFF = timedelta(minutes=1)


def begin_hour(health: Health, now: datetime) -> None:
    """If the hour that is being counted has ended, its counts join the tally."""
    if health.hour == hour_of(now):
        return
    if health.hour_successes or health.hour_failures:
        health.tally = add_to_tally(
            health.tally, health.hour, health.hour_successes, health.hour_failures
        )
    health.hour = hour_of(now)
    health.hour_successes = 0
    health.hour_failures = 0


def after_success(health: Health, job: Job) -> list[NoticeKind]:
    if not job.delivery.is_test:
        health.hour_successes += 1
    if not _is_current(health, job):
        return []
    health.confirmed = True
    if job.delivery.is_test:
        return []
    health.last_duration_ms = job.duration_ms
    health.failure_count = 0
    health.failing_since = None
    if _keeps_its_place(job):
        health.resume_at = None
    if health.incident and not health.disabled_at:
        health.incident = ""
        return [NoticeKind.RECOVERED]
    return []


def note_last_success(health: Health, jobs: Sequence[Job]) -> None:
    for job in reversed(jobs):
        if job.succeeded and _is_current(health, job) and not job.delivery.is_test:
            health.last_success_at = datetime.fromtimestamp(job.started_at, UTC)
            return


def after_failure(health: Health, job: Job, now: datetime) -> list[NoticeKind]:
    if job.delivery.is_test:
        return []
    health.hour_failures += 1
    if not _is_current(health, job):
        return []
    started_at = now - timedelta(seconds=job.duration)
    previous_at = health.last_failure_at if health.failure_count else None
    health.last_failure_at = started_at
    health.last_failure_reason = job.outcome.reason.value
    health.last_failure_status = job.outcome.status
    health.last_duration_ms = job.duration_ms
    if job.verdict.pause:
        _hold_queue(health, until=now + job.verdict.pause)
    if health.disabled_at:
        return []

    if not health.failure_count:
        health.excused_failures = 0
        health.excused_seconds = 0
    health.failure_count += 1
    health.failing_since = health.failing_since or started_at
    lasted = now - health.failing_since
    incidents = []
    is_incident = (
        health.failure_count >= WARN_AFTER_FAILURES and lasted >= job.recipient.profile.warn_after
    )
    if is_incident and health.incident != NoticeKind.FAILING:
        health.incident = NoticeKind.FAILING.value
        incidents.append(NoticeKind.FAILING)
    if job.outcome.reason is Reason.DNS_TEMPORARY:  # Our resolver may be the one at fault.
        health.excused_failures += 1
        if previous_at and previous_at < started_at:
            health.excused_seconds += (started_at - previous_at).total_seconds()
    elif reason := _why_disable(health, job, lasted):
        health.disabled_at = now
        health.disabled_reason = reason.value
        health.incident = NoticeKind.DISABLED.value
        incidents.append(NoticeKind.DISABLED)
    return incidents


def reschedule(state: DeliveryState, health: Health, job: Job, now: datetime) -> bool:
    """Counts a failed attempt, and sets the next. Returns True if it gives up instead."""
    state.attempt_count += 1
    state.last_attempt_at = datetime.fromtimestamp(job.started_at, UTC)
    # If it was cleared or resent while in flight, that decision stands.
    if state.due_at != job.delivery.position.due_at or state.failures != job.delivery.failures:
        return False
    state.failures += 1
    wait = job.verdict.retry_in
    if wait is None or job.delivery.is_test:
        # A resend that fails does not undo an earlier delivery.
        state.status = Status.DELIVERED.value if state.delivered_at else Status.FAILED.value
        state.due_at = None
        if state.offer:
            state.offer = Offer.OPEN.value
        return True
    if not _is_current(health, job):  # The change may be the cure, so it is tried again at once.
        return False
    if _keeps_its_place(job):
        _hold_queue(health, until=now + wait)
    else:
        state.due_at = now + wait
    return False


def put_off(state: DeliveryState, health: Health, job: Job, now: datetime) -> None:
    """For a request that could not be built, which uses up no attempt."""
    if not state.due_at:  # It was cleared meanwhile.
        return
    # One whose event is gone will never be sent, so nothing waits for it.
    if _keeps_its_place(job) and job.delivery.has_event:
        _hold_queue(health, until=now + PUT_OFF)
    else:
        state.due_at = now + PUT_OFF


def _is_current(health: Health, job: Job) -> bool:
    """An answer from before a change of settings or of worker says nothing of the endpoint now."""
    return job.recipient.settings.revision == health.revision


def _keeps_its_place(job: Job) -> bool:
    """Whether it stays at the front until it is done, while the whole queue waits."""
    return job.recipient.settings.ordered and not job.delivery.is_by_hand


def _why_disable(health: Health, job: Job, lasted: timedelta) -> DisabledReason | None:
    most = job.recipient.profile.disable_after_failures
    longest = job.recipient.profile.disable_after
    if job.verdict.disable:
        return DisabledReason.GONE
    if most and health.failure_count - health.excused_failures >= most:
        return DisabledReason.FAILURES
    if longest and lasted - timedelta(seconds=health.excused_seconds) >= longest:
        return DisabledReason.OUTAGE
    return None


def _hold_queue(health: Health, until: datetime) -> None:
    health.resume_at = max(until, health.resume_at or until)
