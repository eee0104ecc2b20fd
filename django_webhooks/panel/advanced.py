"""The part of a subscription's form that decides what is sent, and how we authenticate."""

import json
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.functional import cached_property
from django.utils.translation import gettext_lazy as _

from django_webhooks import registry
from django_webhooks.events import filters, paths, shapes, versions
from django_webhooks.models import Event, Subscription
from django_webhooks.panel import conditions
from django_webhooks.panel.forms import Form

PREVIEWED_EVENTS = 10
# The members of `oauth2`, by field. Its errors are shown at the first.
OAUTH2 = {
    "oauth2": "token_url",
    "oauth2_client_id": "client_id",
    "oauth2_client_secret": "client_secret",
    "oauth2_scope": "scope",
}


def _text(label: Any, **options: Any) -> forms.CharField:
    options.setdefault("widget", forms.TextInput({"autocomplete": "off"}))
    return forms.CharField(label=label, required=False, **options)


def _hidden_text(label: Any, **options: Any) -> forms.CharField:
    # What was just typed survives another field's error. A stored value is never put here.
    widget = forms.PasswordInput({"autocomplete": "new-password"}, render_value=True)
    return _text(label, widget=widget, **options)


class FilterForm(Form):
    """The template draws the filter's rows. The field is there to carry their errors."""

    filter = forms.Field(label=_("Filter"), required=False)
    version = forms.ChoiceField(
        label=_("Payload version"),
        required=False,
        help_text=_("Change it only when your system can read that version. The secret stays."),
    )

    subscription: Subscription
    # What was posted, also when the form is only drawn again.
    typed: QueryDict | None

    def set_up_versions(self) -> None:
        if not (names := versions.names()):
            del self.fields["version"]
            return
        own = self.subscription.version or (names[0] if self.subscription.pk else names[-1])
        field: Any = self.fields["version"]
        field.choices = [(name, name) for name in dict.fromkeys([*names, own])]
        self.initial["version"] = own

    @cached_property
    def rows(self) -> list[conditions.Row]:
        if self.typed is None:
            return conditions.rows_of(self.subscription.filter)
        return conditions.posted_rows(self.typed)

    def drawn_rows(self, *, adds_one: bool) -> list[conditions.Row]:
        """Blank rows keep their places, since the person may be typing in one meanwhile."""
        rows = self.rows if self.typed is None else conditions.all_posted_rows(self.typed)
        if adds_one or not any(row.is_blank for row in rows):
            return [*rows, conditions.Row()]
        return rows

    @property
    def shown_filter(self) -> str:
        """The rows that the form first showed, to tell whether this person changed them."""
        return json.dumps(self.rows) if self.typed is None else self.typed.get("shown_filter", "[]")

    @property
    def chosen_events(self) -> list[str]:
        return list(self.typed.getlist("events") if self.typed else self.subscription.events)

    @cached_property
    def types(self) -> list[registry.Declaration]:
        carried = registry.carried_by(self.subscription.profile)
        return [type_ for type_ in carried if registry.matches(type_.name, self.chosen_events)]

    @cached_property
    def pins(self) -> dict[str, str]:
        """The version of each type that the subscription will take once this form is saved."""
        own, asked = self.subscription, self.typed.get("version") if self.typed else None
        if own.pk and (asked not in versions.names() or asked == own.version):
            return dict(own.pinned_versions or {})
        return versions.pin(asked if asked in versions.names() else None)[1] or {}

    @cached_property
    def paths(self) -> dict[str, str]:
        kinds = paths.of(self.types, self.pins)
        return {path: kind for path, kind in kinds.items() if kind != "object"}

    @property
    def filter_changed(self) -> bool:
        return json.dumps(self.rows) != self.shown_filter

    def clean_filter(self) -> dict[str, Any]:
        return conditions.filter_of(self.rows, self.is_text, self.subscription.filter)

    def is_text(self, path: str) -> bool:
        return {shape.kind for shape in shapes.at(path, self.types, self.pins)} == {"text"}

    def preview(self, tenant_id: int | None) -> tuple[list[tuple[Event, bool]], list[str]]:
        """The latest events with whether each would pass, or else what is wrong with the filter."""
        try:
            draft = self.draft(tenant_id)
        except ValidationError as error:
            return [], error.messages
        return filters.preview(draft, draft.filter, PREVIEWED_EVENTS), []

    def filter_warnings(self) -> list[str]:
        if self.typed is None:
            return filters.warnings(self.subscription)
        try:
            return filters.warnings(self.draft(None))
        except ValidationError:
            return []

    def draft(self, tenant_id: int | None) -> Subscription:
        """An unsaved subscription that takes the events which this form asks for."""
        saved = self.subscription.filter
        return Subscription(
            tenant_id=tenant_id,
            profile=self.subscription.profile,
            events=self.chosen_events,
            filter=filters.clean(self.clean_filter(), self.types, self.pins, saved),
            pinned_versions=self.pins,
        )


class AuthenticationForm(Form):
    """Stored values are never shown, so an empty field keeps its value."""

    secret = _hidden_text(
        _("Existing secret"),
        help_text=_("If your system already checks a secret, paste it. Otherwise we make one."),
    )
    oauth2 = _text(
        _("OAuth 2.0 token URL"),
        help_text=_("If your server wants a token, we fetch one here with these credentials."),
    )
    oauth2_client_id = _text(_("OAuth 2.0 client id"))
    oauth2_client_secret = _hidden_text(_("OAuth 2.0 client secret"))
    oauth2_scope = _text(_("OAuth 2.0 scope, if any"))
    remove_oauth2 = forms.BooleanField(
        label=_("Stop using OAuth 2.0"),
        required=False,
        help_text=_("Credentials are saved. To replace them, fill in all the fields above."),
    )
    client_certificate = _text(
        _("Client certificate"),
        widget=forms.Textarea({"rows": 3, "spellcheck": "false", "autocomplete": "off"}),
        help_text=_("For mutual TLS: the certificate, its chain and its private key, as PEM."),
    )
    remove_client_certificate = forms.BooleanField(
        label=_("Stop using the client certificate"),
        required=False,
        help_text=_("A certificate is saved. To replace it, paste another above."),
    )

    def set_up_authentication(self, subscription: Subscription) -> None:
        # Where there is no secret, as with chat services, the URL is the whole credential.
        offered = dict.fromkeys(
            AuthenticationForm.base_fields, subscription.get_profile().has_secret
        )
        offered["secret"] &= not subscription.pk
        offered["remove_oauth2"] = bool(subscription.encrypted_oauth2)
        offered["remove_client_certificate"] = bool(subscription.encrypted_client_certificate)
        for name in [name for name, is_offered in offered.items() if not is_offered]:
            del self.fields[name]

    @property
    def authentication(self) -> dict[str, Any]:
        """The options to save: what was typed, or None for what was removed."""
        data = self.cleaned_data
        oauth2 = {member: data[name] for name, member in OAUTH2.items() if data.get(name)}
        given = {**{n: data.get(n) for n in ("secret", "client_certificate")}, "oauth2": oauth2}
        return {
            name: value or None
            for name, value in given.items()
            if value or data.get(f"remove_{name}")
        }
