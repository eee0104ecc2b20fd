"""All that knows django-q: which cluster delivers, its processes, its broker and its schedule."""

# In a delivery process's environment: its cluster's main process and sentinel, and its lock.
VARIABLE = "DJANGO_WEBHOOKS_CLUSTER"
