from django_webhooks.events import bindings


def __getattr__(name: str) -> object:
    if name == "bound":
        return dict.fromkeys(bindings.bound_models(), True)
    raise AttributeError(name)
