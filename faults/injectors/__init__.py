"""The faults. Each waits until it has taken effect, and says which duplicates it may cause."""
