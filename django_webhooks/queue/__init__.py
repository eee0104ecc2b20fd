"""Every change of a delivery's state, as a verb with its SQL beside it."""
