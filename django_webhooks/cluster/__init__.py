"""All that knows django-q: which cluster delivers, its broker and its schedule."""
