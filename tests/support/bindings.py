"""Takes bindings off again, which a host never needs to do."""

from contextlib import contextmanager

from django.apps import apps
from django.db.models.signals import m2m_changed, post_delete, post_save, pre_delete, pre_save

from django_webhooks.events.bindings import binding, deletions, relations, retirements, saves

WRAPPED = ("save", "save_base", "_save_table")
RECEIVERS = [
    (pre_save, retirements._before_save),
    (post_save, saves._on_post_save),
    (pre_delete, deletions._before),
    (post_delete, deletions._after),
    (post_delete, retirements._after_deletion),
    (m2m_changed, relations._on_change),
]


@contextmanager
def undone_afterwards():
    models = apps.get_models(include_auto_created=True)
    count = len(binding.bindings)
    methods = {(model, name): vars(model).get(name) for model in models for name in WRAPPED}
    connected = {signal: {entry[0] for entry in signal.receivers} for signal, _ in RECEIVERS}
    yield
    if len(binding.bindings) == count:
        return
    del binding.bindings[count:]
    binding.covering.cache_clear()
    deletions.watch.cache_clear()
    for (model, name), method in methods.items():
        if method is not None:
            setattr(model, name, method)
        elif name in vars(model):
            delattr(model, name)
    for signal, receiver in RECEIVERS:
        for model in models:
            if (id(receiver), id(model)) not in connected[signal]:
                signal.disconnect(receiver, sender=model)
