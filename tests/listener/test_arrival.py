from django_webhooks.listener import Arrival, format_arrival


def test_an_arrival_shows_its_outcome_headers_and_body():
    headers = {"X-Event": "paid", "Authorization": "Basic dXNlcg=="}
    arrival = Arrival("/in", headers, '{"a":"Pão 🧀"}'.encode(), "", 200)
    assert format_arrival(arrival).splitlines() == [
        "POST /in -> 200, verified",
        "  X-Event: paid",
        "  Authorization: ********",
        '  {"a":"Pão 🧀"}',
    ]
    assert "X-Event" not in format_arrival(arrival, headers=False)


def test_a_request_cannot_control_the_terminal_or_forge_a_line():
    hostile = "\x1b[2J\r\n\x9b\u202e\u2028"
    text = format_arrival(
        Arrival(hostile, {hostile: hostile}, hostile.encode() + b"\xff", "No.", 401)
    )
    assert [line.isprintable() for line in text.split("\n")] == [True] * 3
    assert text.count(r"\x1b[2J\r\n\x9b\u202e\u2028") == 4
    assert "NOT verified: No." in text


def test_a_long_body_is_cut():
    text = format_arrival(Arrival("/", {}, b"x" * 100_000, "", 200))
    assert text.endswith("(100,000 bytes in all)")
    assert len(text) < 5000
