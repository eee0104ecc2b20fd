"""The servers and processes that a run starts for itself."""
