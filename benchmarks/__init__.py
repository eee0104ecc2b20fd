"""`make bench`: what the app costs and how fast it goes, beside its peers."""
