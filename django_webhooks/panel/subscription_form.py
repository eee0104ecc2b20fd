"""What a subscription's forms ask. The rules are those of `django_webhooks.subscriptions`."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict
from django.utils.html import format_html
from django.utils.translation import (
    get_language,
    get_language_info,
    get_supported_language_variant,
    gettext,
)
from django.utils.translation import gettext_lazy as _

from django_webhooks import registry, subscriptions
from django_webhooks.conf import conf
from django_webhooks.models import Mode, Subscription
from django_webhooks.panel.advanced import AuthenticationForm, FilterForm
from django_webhooks.panel.conditions import rows_of
from django_webhooks.panel.forms import Form, explained, redrawing
from django_webhooks.templatetags.webhooks_panel import polls

TRANSLATED = ("pt-br", "en")
PACE = ("max_in_flight", "rate_limit", "ordered")
BASIC = ("profile", "description", "mode", "url", "events", "contact_email", "language")
MODE_HINTS = {
    Mode.WEBHOOK: _("We send each event to your URL."),
    Mode.POLLING: _("Your system asks us for the events. No URL is needed."),
    Mode.BOTH: _("We send each event, and your system can also ask for it."),
}


def _url_field(*, required: bool) -> forms.CharField:
    return forms.CharField(
        label=_("URL"),
        required=required,
        help_text=_("Where the events go. Whoever runs the receiving system gives you this."),
        widget=forms.TextInput(
            {
                "inputmode": "url",
                "placeholder": "https://example.com/webhooks",
                "autocomplete": "off",
            }
        ),
    )


def _model_field(name: str, **options: Any) -> Any:
    field: Any = Subscription._meta.get_field(name)
    return field.formfield(**options)


class HeadersField(forms.CharField):
    """One `Name: value` a line."""

    widget = forms.Textarea({"rows": 3, "spellcheck": "false", "placeholder": "X-Api-Key: …"})

    def clean(self, value: Any) -> dict[str, str]:
        headers = {}
        for number, line in enumerate(super().clean(value).splitlines(), 1):
            if not line.strip():
                continue
            name, colon, text = line.partition(":")
            if not colon:
                raise ValidationError(gettext("Write line %d as Name: value.") % number)
            if name in headers:
                raise ValidationError(gettext("Line %d repeats a header.") % number)
            headers[name] = text
        return headers

    def has_changed(self, initial: Any, data: Any) -> bool:
        # Browsers send CRLF.
        return (initial or "").split() != (data or "").split()


class URLForm(Form):
    url = _url_field(required=True)

    @property
    def changes(self) -> dict[str, Any]:
        return self.cleaned_data


class SubscriptionForm(FilterForm, AuthenticationForm):
    description = _model_field(
        "description", help_text=_("A name that you will recognise, such as “Kitchen printer”.")
    )
    mode = forms.ChoiceField(label=_("Delivery mode"), widget=forms.RadioSelect)
    url = _url_field(required=False)
    events = forms.MultipleChoiceField(
        label=_("Events"),
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": _("Choose at least one event.")},
    )
    contact_email = _model_field(
        "contact_email", help_text=_("We write here when deliveries start failing or recover.")
    )
    language = forms.ChoiceField(label=_("Language of the emails"), required=False)
    max_in_flight = _model_field(
        "max_in_flight",
        min_value=1,
        help_text=_("The most that we send to your server at the same time."),
    )
    rate_limit = _model_field(
        "rate_limit",
        min_value=1,
        help_text=_("Leave empty for no limit. Waiting for a turn is not a failure."),
    )
    ordered = _model_field(
        "ordered", help_text=_("While one event is being retried, the later ones wait.")
    )
    headers = HeadersField(
        label=_("Extra headers"),
        required=False,
        help_text=_(
            "One Name: value a line. Saved values are hidden: leave the asterisks to keep one."
        ),
    )

    def __init__(self, data: Any, subscription: Subscription) -> None:
        """`subscription` is the one to edit, or an unsaved one that holds the defaults."""
        initial = {name: getattr(subscription, name) for name in (*BASIC, *PACE) if name != "url"}
        initial["url"] = subscription.editable_url if subscription.pk else ""
        initial["headers"] = "\n".join(
            f"{name}: {subscriptions.MASK}" for name in subscription.header_names
        )
        super().__init__(data, initial=initial)
        self.subscription, self.typed = subscription, data
        self.set_up_versions()
        self.set_up_authentication(subscription)
        fields: dict[str, Any] = self.fields
        fields["mode"].choices = [(mode, explained(mode.label, MODE_HINTS[mode])) for mode in Mode]
        fields["events"].choices = _event_choices(subscription)
        fields["language"].choices = _language_choices(subscription.language)
        if not polls(subscription):
            del fields["mode"]

    @property
    def basic(self) -> list[forms.BoundField]:
        return [field for field in self.group(BASIC) if not field.is_hidden]

    @property
    def pace(self) -> list[forms.BoundField]:
        return self.group(PACE)

    @property
    def credentials(self) -> list[forms.BoundField]:
        return self.group(["headers", *AuthenticationForm.base_fields])

    @property
    def advanced_has_errors(self) -> bool:
        return any(name in self.fields and name not in BASIC for name in self.errors)

    def group(self, names: Sequence[str]) -> list[forms.BoundField]:
        return [self[name] for name in names if name in self.fields]

    @property
    def plain(self) -> list[str]:
        """The fields whose value is saved as it is."""
        return [field.name for field in self.group([*BASIC, *PACE, "headers", "version"])]


class EditForm(SubscriptionForm):
    """Posts back what it showed, so that only what this person changed is saved."""

    def __init__(self, data: Any, subscription: Subscription) -> None:
        super().__init__(data, subscription)
        if subscription.masked_url and subscription.get_profile().rotates_with_url:
            del self.fields["url"]
        for name in self.plain:
            self.fields[name].show_hidden_initial = True

    @property
    def changes(self) -> dict[str, Any]:
        changed = [name for name in self.plain if name in self.changed_data]
        if self.filter_changed:
            changed.append("filter")
        return {name: self.cleaned_data[name] for name in changed} | self.authentication

    def current(self, name: str) -> str:
        """The saved value of a field, for the warning about a conflict."""
        value = self.subscription.filter if name == "filter" else self.initial.get(name)
        parts = rows_of(value) if name == "filter" else value if name == "events" else [value]
        return ", ".join(str(part) for part in parts or () if part is not None) or "—"


class NewSubscriptionForm(SubscriptionForm):
    def __init__(self, data: Any, profile: str, offered: Sequence[str], email: str) -> None:
        defaults = Subscription(
            profile=profile,
            events=["*"],
            contact_email=email,
            language=_supported(get_language() or ""),
        )
        super().__init__(data, defaults)
        self.fields["profile"] = forms.ChoiceField(
            label=_("Profile"),
            help_text=_(
                "The format that the receiving system expects. It cannot be changed later."
            ),
            choices=[(name, _profile_label(name)) for name in offered],
            initial=profile,
            widget=redrawing(forms.RadioSelect()) if offered[1:] else forms.HiddenInput,
        )
        # Left empty, the pace is the profile's own.
        self.fields["max_in_flight"].required = False
        self.initial["max_in_flight"] = self.fields["max_in_flight"].initial = None

    @property
    def options(self) -> dict[str, Any]:
        values = {name: self.cleaned_data[name] for name in [*self.plain, "filter"]}
        given = {name: value for name, value in values.items() if value is not None}
        return given | {"version": given.get("version") or None} | self.authentication

    def keep(self, typed: QueryDict) -> None:
        """Starts from what was typed before the profile or the tenant changed."""
        self.typed = typed
        for name, field in self.fields.items():
            if name in typed and name != "profile":
                self.initial[name] = field.widget.value_from_datadict(typed, MultiValueDict(), name)
        events: Any = self.fields["events"]
        self.initial["events"] = list(filter(events.valid_value, self.initial["events"])) or ["*"]


def _profile_label(name: str) -> str:
    profile = conf.profiles[name]
    return explained(format_html("{} <code>{}</code>", profile.label, name), profile.description)


def _event_choices(subscription: Subscription) -> list[tuple[str, str]]:
    declared = registry.carried_by(subscription.profile)
    choices = {"*": explained(gettext("All events"), gettext("Future ones too."))}
    names = {type_.name for type_ in declared}
    # Patterns, and types no longer declared, would otherwise be lost by saving the form.
    unmatched = subscription.unmatched_events
    for pattern in subscription.events:
        if pattern in unmatched and pattern != "*":
            choices[pattern] = explained(pattern, gettext("No event has this name any more."))
        elif pattern not in names:
            choices.setdefault(pattern, explained(pattern, gettext("Every event named like this.")))
    for type_ in declared:
        choices[type_.name] = explained(
            type_.label or type_.name, type_.name if type_.label else ""
        )
    return list(choices.items())


def _supported(code: str) -> str:
    with suppress(LookupError):
        return get_supported_language_variant(code)
    return ""


def _language_choices(current: str) -> list[tuple[str, str]]:
    names = {_supported(code): get_language_info(code)["name_local"] for code in TRANSLATED}
    names.setdefault(current, names.get(_supported(current), current))
    names.pop("", None)
    return [("", gettext("The site's language")), *names.items()]
