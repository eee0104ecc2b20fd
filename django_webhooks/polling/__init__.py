"""Open Delivery's polling: get a token, poll, acknowledge."""
