"""A project with the fewest apps, and DRF defaults that would each break or open the API."""
