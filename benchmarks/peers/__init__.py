"""The senders that we are compared with."""
