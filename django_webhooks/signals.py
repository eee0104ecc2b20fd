"""Lifecycle signals.

Each is sent after its fact is committed. In a worker they are sent from a thread of their own, so
a slow or failing receiver holds up no delivery.
"""

from django.dispatch import Signal

attempt_made = Signal()  # attempt
delivery_failed = Signal()  # delivery, which has used up its attempts
subscription_failing = Signal()  # subscription, once per incident
subscription_disabled = Signal()  # subscription
subscription_recovered = Signal()  # subscription, at the first success after an incident
subscription_reactivated = Signal()  # subscription

# The rest are internal. They let `worker` hand work to django-q, which no lower layer imports.
task_requested = Signal()  # task, a function name in `tasks`, and ids, its arguments
deliveries_queued = Signal()
# Lets `testing` stand in for the commit, which never comes under Django's `TestCase`.
changed_under_test_case = Signal()  # ledger
