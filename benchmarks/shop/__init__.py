"""The host app: one model, and the events about it."""
