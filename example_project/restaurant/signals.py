from django.dispatch import Signal

# Sent by CancellationRequest.deny(), with the request as `instance`.
cancellation_denied = Signal()
