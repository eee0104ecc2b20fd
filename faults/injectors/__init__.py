"""The faults. Each waits for proof that it struck, and says what it may excuse."""
