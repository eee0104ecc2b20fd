from typing import Any

from django import forms


class ChangesOnlyForm(forms.ModelForm):  # type: ignore[type-arg]
    """Saves only what its user changed, so a form left open cannot undo a colleague's save."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            # The page then posts back the values that it showed, and changed_data uses those.
            field.show_hidden_initial = True

    def clean(self) -> dict[str, Any]:
        super().clean()
        if self.instance._state.adding:
            return self.cleaned_data
        return {key: value for key, value in self.cleaned_data.items() if key in self.changed_data}
