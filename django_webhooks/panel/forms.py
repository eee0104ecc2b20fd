"""What the panel's forms share."""

from collections.abc import Mapping
from typing import Any, TypeVar

from django import forms
from django.core.exceptions import ValidationError
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from django_webhooks.access.roles import ROLE_DESCRIPTIONS
from django_webhooks.models import Role
from django_webhooks.moments import parse_moment
from django_webhooks.subscriptions import counting

W = TypeVar("W", bound=forms.Widget)


class Form(forms.Form):
    # The server validates, and says more than the browser would.
    use_required_attribute = False


def redrawing(widget: W) -> W:
    """Changing this field posts the form with `redraw`, which shows it again, unsaved."""
    widget.attrs["data-redraw"] = True
    return widget


def counted_in(data: Mapping[str, Any], suffix: str = "") -> dict[str, Any]:
    """The `as_of` and `at_most` of the count that a confirmation showed."""
    try:
        as_of = parse_moment(data.get(f"as_of{suffix}", ""))
        # Empty where the page could only say "at least".
        total = data[f"at_most{suffix}"]
        return {"as_of": as_of, "at_most": int(total) if total else None}
    except (KeyError, ValidationError, ValueError):
        raise counting.outdated() from None


def explained(title: object, hint: object) -> str:
    """The label of a choice, with a line below it."""
    return format_html("<span>{} <small>{}</small></span>", title, hint)


class RoleField(forms.ChoiceField):
    widget = forms.RadioSelect

    def __init__(self) -> None:
        super().__init__(label=_("Role"), choices=ROLE_DESCRIPTIONS, initial=Role.MANAGER)
