"""Work that nobody waits for: emails, re-encryption and the status report."""
