"""JSON in and out, the same whatever the host's DRF settings say."""

import json
from collections import Counter
from typing import IO, Any

from django.utils.translation import gettext as _
from rest_framework.exceptions import ParseError, ValidationError
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer
from rest_framework.utils.encoders import JSONEncoder


class Parser(BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        try:
            data = json.load(stream, object_pairs_hook=_without_repeats)
        except RecursionError:
            raise ParseError(_("The body is nested too deeply.")) from None
        except ValueError as error:
            raise ParseError(_("The body is not valid JSON: %s") % error) from None
        if not isinstance(data, dict):
            raise ParseError(_("The body must be a JSON object."))
        return data


class Renderer(BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(
        self, data: Any, accepted_media_type: Any = None, renderer_context: Any = None
    ) -> bytes:
        if data is None:
            return b""
        # An error may name a field that holds a lone surrogate. This writes its JSON escape.
        return JSONEncoder(ensure_ascii=False).encode(data).encode(errors="backslashreplace")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for name, count in Counter(name for name, value in pairs).items():
        if count > 1:
            raise ValidationError({name: _("Give this only once.")})
    return dict(pairs)
