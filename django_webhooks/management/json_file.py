"""Event data from a JSON file, with its numbers exactly as they were written."""

import json
import re
from collections import Counter
from typing import Any, BinaryIO, NamedTuple

from django_webhooks.encoding import MAX_BYTES, MAX_DEPTH, InvalidEventData

# An indented file is larger than the event that it becomes.
MAX_FILE_BYTES = 8 * MAX_BYTES

_STRING_OR_SPACE = re.compile(r'("(?:[^"\\]++|\\.)*+")|\s++')


class JsonFile(NamedTuple):
    data: dict[str, Any]
    # Encoding `data` again would turn 19.90 into 19.9, or into a string.
    compact: str


def read(file: BinaryIO) -> JsonFile:
    raw = file.read(MAX_FILE_BYTES + 1)
    if len(raw) > MAX_FILE_BYTES:
        raise InvalidEventData("The file is over 8 MiB. An event holds 1 MiB of compact JSON.")
    try:
        text = raw.decode("utf-8-sig")
        data = json.loads(text, object_pairs_hook=without_repeats)
    except UnicodeDecodeError as error:
        raise InvalidEventData(
            f"Byte {error.start} is not UTF-8. Save the file as UTF-8."
        ) from None
    except RecursionError:
        raise InvalidEventData(f"The JSON is nested deeper than {MAX_DEPTH} levels.") from None
    except ValueError as error:
        raise InvalidEventData(f"The file is not valid JSON. {error}.") from None
    if not isinstance(data, dict):
        raise InvalidEventData("The file must hold one JSON object, {...}: the event's data.")
    compact = _STRING_OR_SPACE.sub(_tighten, text)
    if len(compact.encode(errors="replace")) > MAX_BYTES:
        raise InvalidEventData("The data is over the limit of 1 MiB, even as compact JSON.")
    return JsonFile(data, compact)


def _tighten(token: re.Match[str]) -> str:
    return json.dumps(json.loads(token[1]), ensure_ascii=False) if token[1] else ""


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"The key {key[:60]!r} appears twice")
    return members
