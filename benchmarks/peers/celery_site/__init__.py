"""The host project of peer (b). It runs in the peer's own environment."""
