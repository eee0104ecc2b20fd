"""`make demo`: the whole example project on loopback, in a directory that it removes."""
