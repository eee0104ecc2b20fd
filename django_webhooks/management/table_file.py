"""Rows from a CSV or JSON file, as spreadsheets and other senders save them."""

import csv
import json
import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from io import StringIO
from itertools import zip_longest
from typing import Any, BinaryIO, NamedTuple

from django_webhooks.management.json_file import without_repeats

MAX_BYTES = 64 * 1024 * 1024
# A title or a spreadsheet's "sep=;" may come before the header.
MAX_LINES_ABOVE = 20


class Row(NamedTuple):
    # Where to find it in the file, such as "row 7".
    place: str
    cells: dict[str, Any]


def read(file: BinaryIO, encoding: str | None, known: Collection[str]) -> list[Row]:
    """Raises ValueError with the cause. The header is the first line with a `known` column."""
    raw = file.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        raise ValueError("The file is over 64 MiB. Split it.")
    encoding = encoding or json.detect_encoding(raw)
    try:
        text = raw.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"Byte {error.start} is not {encoding}. Save the file as UTF-8, or give --encoding."
        ) from None
    return _from_json(text) if text.lstrip().startswith(("[", "{")) else _from_csv(text, known)


@lru_cache(maxsize=256)
def column_name(text: str) -> str:
    """Gives external_id for "External ID", "externalId" and "external-id"."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))).lower()


def _from_json(text: str) -> list[Row]:
    try:
        items = json.loads(text, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"The file is not valid JSON. {error}.") from None
    if isinstance(items, dict):  # An API's page, such as {"data": [...], "done": true}.
        items = items.get("data", items.get("results"))
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise ValueError("The JSON must be a list of objects, [{...}, {...}].")
    return [_row(f"item {number}", item.items()) for number, item in enumerate(items, 1)]


def _from_csv(text: str, known: Collection[str]) -> list[Row]:
    lines = StringIO(text, newline="").readlines()
    start, delimiter = _find_header(lines, known)
    records = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = []
    try:
        header = next(records)
        for number, cells in enumerate(records, start + 2):
            if not any(cell.strip() for cell in cells):
                continue
            pairs = list(zip_longest(header, cells, fillvalue=""))
            if any(cell.strip() and not name.strip() for name, cell in pairs):
                raise ValueError(
                    f"row {number}: a cell has no column. Quote those that hold {delimiter!r}."
                )
            rows.append(_row(f"row {number}", [pair for pair in pairs if pair[0].strip()]))
    except csv.Error as error:
        raise ValueError(
            f"line {start + records.line_num}: {error}. "
            "The file was read as CSV, since it does not start with [ or {."
        ) from None
    return rows


def _find_header(lines: list[str], known: Collection[str]) -> tuple[int, str]:
    """The line and the delimiter that give the most known columns."""
    found = {
        (index, delimiter): sum(column_name(cell) in known for cell in line.split(delimiter))
        for index, line in enumerate(lines[: MAX_LINES_ABOVE + 1])
        for delimiter in ",;\t|"
    }
    if not any(found.values()):
        raise ValueError("No header was found. The first row names the columns, such as url.")
    return max(found, key=found.__getitem__)


def _row(place: str, pairs: Iterable[tuple[str, Any]]) -> Row:
    try:
        return Row(place, without_repeats([(column_name(name), cell) for name, cell in pairs]))
    except ValueError as error:
        raise ValueError(f"{place}: {error}.") from None
