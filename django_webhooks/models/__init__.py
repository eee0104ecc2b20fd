from django_webhooks.models.attempt import Attempt
from django_webhooks.models.audit import Action, ActorKind, AuditEntry
from django_webhooks.models.delivery import AT_ONCE, Delivery, Offer, Status
from django_webhooks.models.endpoint import DisabledReason, Endpoint, State
from django_webhooks.models.erasure import Erasure
from django_webhooks.models.event import Event
from django_webhooks.models.held_event import HeldEvent
from django_webhooks.models.idempotency import IdempotentRequest
from django_webhooks.models.membership import Membership, Role
from django_webhooks.models.notice import Notice, NoticeKind
from django_webhooks.models.periodic_job import PeriodicJob
from django_webhooks.models.resend import BulkResend
from django_webhooks.models.secret import Secret
from django_webhooks.models.subscription import Mode, Subscription
from django_webhooks.models.tenant import Tenant
from django_webhooks.models.ticket import SpentTicket
from django_webhooks.models.tokens import ApiKey, PortalLink
from django_webhooks.models.word_block import WordBlock
from django_webhooks.models.worker import Worker

__all__ = [
    "AT_ONCE",
    "Action",
    "ActorKind",
    "ApiKey",
    "Attempt",
    "AuditEntry",
    "BulkResend",
    "Delivery",
    "DisabledReason",
    "Endpoint",
    "Erasure",
    "Event",
    "HeldEvent",
    "IdempotentRequest",
    "Membership",
    "Mode",
    "Notice",
    "NoticeKind",
    "Offer",
    "PeriodicJob",
    "PortalLink",
    "Role",
    "Secret",
    "SpentTicket",
    "State",
    "Status",
    "Subscription",
    "Tenant",
    "WordBlock",
    "Worker",
]
