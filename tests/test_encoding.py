import json
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from types import MappingProxyType
from uuid import UUID

import pytest
from django.utils.translation import gettext_lazy
from hypothesis import given, settings
from hypothesis import strategies as st

from django_webhooks.encoding import MAX_BYTES, InvalidEventData, encode


def refusal(data):
    with pytest.raises(InvalidEventData) as caught:
        encode(data)
    assert caught.value.__context__ is None
    return str(caught.value)


def nested(levels, wrap):
    value = 1
    for _ in range(levels - 1):
        value = wrap(value)
    return {"a": value}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Decimal("19.90"), "19.90"),
        (Decimal("0.00000001"), "0.00000001"),
        (Decimal("1E+2"), "100"),
        (Decimal("1E+999999"), "1E+999999"),
        (date(2026, 4, 25), "2026-04-25"),
        (time(14, 0, 5, 999), "14:00:05.000999"),
        (timedelta(minutes=90), "P0DT01H30M00S"),
        (datetime(2026, 4, 25, 14, 0, 0, 999999, UTC), "2026-04-25T14:00:00.999999Z"),
        (datetime(2026, 4, 25, 23, tzinfo=timezone(timedelta(hours=-3))), "2026-04-26T02:00:00Z"),
        (datetime(2026, 4, 25, 14), "2026-04-25T14:00:00"),
        (UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (gettext_lazy("A text in no catalogue"), "A text in no catalogue"),
        (MappingProxyType({"a": (1, 2)}), {"a": [1, 2]}),
        ("a\x00b", "a\x00b"),
    ],
)
def test_common_values_encode(value, expected):
    assert json.loads(encode({"value": value})) == {"value": expected}


def test_text_is_compact_and_encoded_once():
    text = "Pão de queijo 🧀 Привет <>& \u2028"
    assert encode({"a": [text, 1]}) == f'{{"a":["{text}",1]}}'


def test_nul_is_escaped_so_that_postgresql_can_store_the_text():
    assert encode({"a": "a\x00b"}) == r'{"a":"a\u0000b"}'


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (float("nan"), "NaN or Infinity"),
        (float("-inf"), "NaN or Infinity"),
        (Decimal("NaN"), "NaN or Infinity"),
        (Decimal("sNaN"), "NaN or Infinity"),
        (Decimal("Infinity"), "NaN or Infinity"),
        ({"private"}, "type set"),
        (b"private", "type bytes"),
        (object(), "type object"),
        ("private\ud800", "lone surrogate"),
        ({"private\ud800": 1}, "key that contains a lone surrogate"),
        ({("private",): 1}, "key of type tuple"),
        pytest.param(10**5000, "out of range", id="huge-integer"),
        (datetime.min.replace(tzinfo=timezone(timedelta(hours=1))), "out of range"),
    ],
)
def test_a_fault_is_named_with_its_path_but_not_its_value(value, cause):
    message = refusal({"fine": 1, "items": [{}, {}, {"price": value}]})
    assert message.startswith("data.items[2].price ")
    assert cause in message
    assert "private" not in message


def test_an_odd_key_is_quoted_in_the_path():
    assert refusal({"a\nb": {1}}).startswith(r"data['a\nb'] ")


@pytest.mark.parametrize("data", [None, [], (), "text", 1, object()])
def test_only_a_mapping_is_data(data):
    assert "must be a mapping" in refusal(data)


def test_a_cycle_is_refused_but_a_repeated_object_is_not():
    shared = [1]
    assert encode({"a": shared, "b": shared}) == '{"a":[1],"b":[1]}'
    shared.append(shared)
    assert refusal({"a": shared}).startswith("data.a[1] contains itself")


@pytest.mark.parametrize(
    "wrap", [lambda v: [v], lambda v: {"a": v}, lambda v: MappingProxyType({"a": v})]
)
def test_the_depth_limit_is_32_levels(wrap):
    encode({**nested(32, wrap), "more brackets": [[], []]})
    assert "deeper than 32" in refusal(nested(33, wrap))
    assert "deeper than 32" in refusal(nested(2000, wrap))


def test_width_and_brackets_in_text_are_not_depth():
    data = {"rows": [{"text": "[{" * 50}] * 50}
    assert json.loads(encode(data)) == data


def test_the_size_limit_counts_utf8_bytes():
    room = MAX_BYTES - len('{"a":""}')
    assert len(encode({"a": "ã" * (room // 2)}).encode()) == MAX_BYTES
    assert "1 MiB" in refusal({"a": "ã" * (room // 2) + "x"})
    assert "1 MiB" in refusal({"a": "x" * (room + 1)})


@pytest.mark.parametrize("leaf", [[], [1], ["x" * 1000], {"a": None}])
def test_shared_references_that_would_expand_without_bound_are_refused(leaf):
    assert "1 MiB" in refusal(nested(30, lambda value: [value, value] if value != 1 else leaf))


def test_a_long_text_that_is_shared_is_refused_before_it_is_copied():
    assert "1 MiB" in refusal({"a": ["x" * 500_000] * 500_000})


def test_a_shared_list_counts_at_its_deepest_place():
    shared = nested(20, lambda value: [value])
    assert "deeper" in refusal({"first": shared, **nested(20, lambda v: [shared if v == 1 else v])})


json_values = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=["too_slow"],
)
@given(json_values)
def test_json_survives_the_round_trip(value):
    assert json.loads(encode({"value": value}).encode()) == {"value": value}
