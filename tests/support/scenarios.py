"""Short ways to write a scenario's serializer, and what it should emit."""

from rest_framework.serializers import ModelSerializer

from tests.support.oracle import ATOMIC


def showing(model, *names, **declared):
    """A serializer of the model's id, these of its fields, and these declared ones."""
    meta = type("Meta", (), {"model": model, "fields": ["id", *names, *declared]})
    return type(f"{model.__name__}Serializer", (ModelSerializer,), {"Meta": meta, **declared})


def values(events, *names):
    """One member of each event's data, or a tuple of several."""
    if len(names) == 1:
        return [event.data[names[0]] for event in events]
    return [tuple(event.data[name] for name in names) for event in events]


def types(events):
    return [event.type for event in events]


def folded(oracle, states):
    """What one object's saves should emit: each state, or in one transaction only the last."""
    return states[-1:] if oracle.mode == ATOMIC else states


def change(instance, **new):
    for name, value in new.items():
        setattr(instance, name, value)
    instance.save()
    return instance
