"""The soak behind `make faults`. `soak.py` is the place to start reading."""
