import json
from io import StringIO
from uuid import UUID

import pytest
from django.core.management import CommandError, call_command

from django_webhooks import registry, subscriptions
from django_webhooks.models import Endpoint, Secret, State, Subscription, Tenant
from django_webhooks.profiles import OpenDelivery, Standard
from django_webhooks.worker import deliver_due
from tests.shop.models import Store
from tests.transport.test_client_certificates import pem

SECRET, OTHER = Standard().new_secret(), Standard().new_secret()
URL = "https://127.0.0.1/hook"
CLEAN = f"""tenant,url,secret,external_id,events,description,rate_limit,ordered
acme,{URL},{SECRET},007,"test.ping,test.*",Pão,16,true
"""


@pytest.fixture
def run(db, ping, tmp_path):
    """On a site whose one event type has no tenants."""
    registry.declarations.clear()
    registry.declarations[ping.name] = ping

    def run(content, *arguments, encoding="utf-8"):
        path, out = tmp_path / "endpoints", StringIO()
        run.output = out.getvalue
        text = content if isinstance(content, str) else json.dumps(content)
        path.write_bytes(text.encode(encoding))
        call_command("webhooks", "import", str(path), *arguments, stdout=out)
        return out.getvalue().splitlines()[-1]

    return run


def refusal(run, *arguments, **options):
    with pytest.raises(CommandError) as raised:
        run(*arguments, **options)
    assert not Subscription.objects.exists()
    assert not Tenant.objects.exists()
    return str(raised.value)


def test_a_receiver_verifies_with_the_secret_that_it_had(run, ping, receiver):
    run([{"url": receiver.url(), "secret": SECRET, "headers": {"X-Key": "k"}}], "--tenant", "acme")
    ping.emit({}, tenant="acme")
    deliver_due()

    [request] = receiver.requests
    Standard().verify(request.body, request.headers, SECRET)
    assert request.headers["X-Key"] == "k"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        f"Endpoints, January\n\n{CLEAN},,,\n\n",
        "sep=;\n Tenant ;URL;Secret;External ID;Events;Description;Rate limit;Ordered;\n"
        f"acme ; {URL} ;{SECRET};007;test.ping, test.*;Pão;16,0;VERDADEIRO;\n",
        CLEAN.replace(",", "\t"),
        {
            "data": [
                {
                    "tenant": "acme",
                    "url": URL,
                    "secret": SECRET,
                    "externalId": "007",
                    "events": ["test.ping", "test.*"],
                    "description": "Pão",
                    "filter": None,
                    "rateLimit": 16,
                    "ordered": True,
                }
            ]
        },
    ],
    ids=["clean", "windows", "title", "excel", "tabs", "json"],
)
def test_however_it_was_saved_the_result_is_the_same(run, content):
    assert run(content) == "Imported: 1. Already there: 0."

    made = Subscription.objects.get()
    assert (made.tenant.key, made.url, made.external_id) == ("acme", URL, "007")
    assert (made.events, made.description) == (["test.ping", "test.*"], "Pão")
    assert (made.rate_limit, made.ordered, Secret.objects.get().value) == (16, True, SECRET)


def test_another_encoding_must_be_named(run):
    assert "--encoding" in refusal(run, CLEAN, encoding="cp1252")
    run(CLEAN, "--encoding", "cp1252", encoding="cp1252")
    assert Subscription.objects.get().description == "Pão"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_is_known_by_its_mark(run, encoding):
    run("\ufeff" + CLEAN, encoding=encoding)
    assert Subscription.objects.get().description == "Pão"


def test_an_item_that_lacks_the_tenant_which_others_name_is_refused(run):
    rows = [{"tenant": "acme", "url": URL, "secret": SECRET}, {"url": URL, "secret": OTHER}]
    assert "item 2, tenant: It is empty" in refusal(run, rows)


@pytest.mark.parametrize("key", ["shop.Store:1", "shop.store:1.0", "shop.store: 1", "shop.store:x"])
def test_a_misspelt_key_does_not_become_a_tenant_that_nothing_emits_to(run, key):
    Store.objects.create(pk=1)
    assert "item 1, tenant" in refusal(run, [{"tenant": key, "url": URL, "secret": SECRET}])


def test_rows_that_a_repeat_could_not_tell_apart_need_ids(run):
    rows = [{"url": URL, "secret": SECRET, "headers": {"X-Shop": name}} for name in "ab"]
    assert "item 2, external_id" in refusal(run, rows)
    named = [{**row, "external_id": number} for number, row in enumerate(rows)]
    assert run(named) == "Imported: 2. Already there: 0."


def test_a_repeat_is_harmless_with_or_without_ids(run):
    rows = [{"url": URL, "secret": SECRET, "external_id": 1}, {"url": f"{URL}2", "secret": OTHER}]
    assert run(rows, "--dry-run") == "Would import: 2. Already there: 0."
    assert not Tenant.objects.exists()

    assert run(rows) == "Imported: 2. Already there: 0."
    assert run(rows) == "Imported: 0. Already there: 2."
    assert Subscription.objects.count() == 2


def test_every_error_names_its_row_and_field_and_no_secret(run):
    message = refusal(
        run,
        "tenant,url,secret,rate_limit,external_id\n"
        f"a,{URL},{SECRET},,1\n"
        "\n"
        f"a,http://x/,whsec_hunter2!hunter2!hunter2,1.000,1\n"
        f",https://10.0.0.1/,{SECRET},,2\n"
        f"restaurant.store:999,{URL},{SECRET},,3\n",
    )

    places = [line.strip().partition(":")[0] for line in message.splitlines()[1:]]
    assert sorted(places) == [
        *("row 4, external_id", "row 4, rate_limit", "row 4, secret", "row 4, url"),
        *("row 5, tenant", "row 5, url", "row 6, tenant"),
    ]
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "No header"),
        ("url\n", "no rows"),
        (f"url,secrets\n{URL},x\n", "'secrets' (secret?)"),
        (f"url,URL\n{URL},{URL}\n", "appears twice"),
        (f"url,events\n{URL},a,b\n", "row 2: a cell has no column"),
        (f'url,description\n{URL},"open\n{URL},b\n', "line 3"),
        (f'// Endpoints\n[{{\n"url": "{URL}",\n"events": "*"}}]', "read as CSV"),
        ("[{]", "not valid JSON"),
        ([URL], "list of objects"),
        ([{"url": [URL]}], "item 1, url: It must be text"),
        ([{"url": URL, "headers": {"X-Key": [1]}}], "item 1, headers"),
        ([{"url": URL, "paused": "maybe"}], "item 1, paused"),
        ([{"url": URL}], "item 1, secret: It is empty"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(run, content, cause):
    assert cause in refusal(run, content)


def test_a_column_can_be_ignored_and_a_row_can_start_paused(run):
    run([{"url": URL, "secret": SECRET, "paused": "yes", "createdAt": 1}], "--ignore", "createdAt")

    assert Subscription.objects.get().endpoint.state == State.PAUSED


def test_new_secrets_go_to_a_private_file_that_is_never_overwritten(run, tmp_path):
    path = tmp_path / "secrets.json"
    run([{"url": URL}], "--new-secrets", str(path))

    assert [item["secret"] for item in json.loads(path.read_text())] == [Secret.objects.get().value]
    assert path.stat().st_mode & 0o077 == 0
    with pytest.raises(CommandError, match="File exists"):
        run([{"url": f"{URL}2"}], "--new-secrets", str(path))
    assert Subscription.objects.count() == 1


def test_rows_that_share_a_tenants_secret_must_agree_on_it(run):
    rows = [{"url": f"{URL}1"}, {"url": f"{URL}2", "secret": "a" * 32}]
    other = {"url": f"{URL}3", "secret": "b" * 32}
    assert "item 3, secret" in refusal(run, [*rows, other], "--profile", "typedit")

    run(rows, "--profile", "typedit")

    assert Secret.objects.get().value == "a" * 32


def test_many_rows_take_few_queries_and_no_lookup(run, monkeypatch, django_assert_max_num_queries):
    looked_up = []
    monkeypatch.setattr("socket.getaddrinfo", lambda host, *_, **__: looked_up.append(host) or [])
    rows = [{"tenant": n, "url": f"https://h{n}.invalid/", "secret": SECRET} for n in range(300)]

    with django_assert_max_num_queries(50):
        assert run(rows) == "Imported: 300. Already there: 0."
    with django_assert_max_num_queries(10):
        assert run(rows, "--update") == "Imported: 0. Updated: 0. Already there: 300."
    run([{**rows[0], "external_id": 1}])
    run([{**rows[0], "external_id": 1, "url": "https://moved.invalid/"}], "--update")

    assert not [host for host in looked_up if "invalid" in str(host)]


def test_rows_need_a_tenant_where_their_event_types_have_tenants(run, declare):
    declare("order.paid", tenant="store")
    rows = [{"url": URL, "secret": SECRET}]
    assert "item 1, tenant: Its event types have tenants" in refusal(run, rows)

    run([{**rows[0], "events": "test.ping"}])
    run(rows, "--tenant", "")
    run(rows, "--tenant", "acme")

    keys = Subscription.objects.order_by("pk").values_list("tenant__key", flat=True)
    assert list(keys) == ["", "", "acme"]


ROW = {"tenant": "acme", "external_id": "ep_1", "url": URL, "secret": SECRET}


def test_a_changed_row_is_reported_and_applied_only_with_update(run, ping, receiver):
    run([ROW])
    pk = Subscription.objects.get().pk
    ping.emit({}, tenant="acme")
    changed = {**ROW, "url": receiver.url("/new"), "secret": OTHER}
    rows = [changed, {**ROW, "external_id": "ep_2", "paused": True}]

    with pytest.raises(CommandError, match=r"not applied: 1\. Give --update") as raised:
        run(rows)
    assert raised.value.returncode == 1
    assert run.output().splitlines() == [
        f"item 1 differs from subscription {pk} in: url, secret.",
        "Imported: 1. Already there: 0.",
    ]
    assert (
        run(rows, "--update", "--dry-run") == "Would import: 0. Would update: 1. Already there: 1."
    )
    assert Subscription.objects.get(pk=pk).url == URL

    assert run(rows, "--update") == "Imported: 0. Updated: 1. Already there: 1."
    assert run(rows) == "Imported: 0. Already there: 2."
    deliver_due()
    [request] = receiver.requests
    Standard().verify(request.body, request.headers, OTHER)
    assert len(request.headers["webhook-signature"].split()) == 1


@pytest.fixture
def options(ca):
    return {
        "description": "Pão  de queijo",
        "max_in_flight": 2,
        "rate_limit": 5,
        "ordered": True,
        "contact_email": "ti@shop.example",
        "mode": "both",
        "events": ["test.ping", "test.*"],
        "filter": {"total__gte": 10},
        "metadata": {"plan": "gold"},
        "headers": {"X-Key": "k"},
        "oauth2": {"token_url": URL, "client_id": "a", "client_secret": "b"},
        "client_certificate": pem(ca),
        "paused": True,
    }


def test_each_column_can_be_set_and_emptied_again(run, options):
    run([ROW])
    for name, value in options.items():
        for cell in (value, None):
            run([{**ROW, name: cell}], "--update")
            assert f" in: {name}.\n" in run.output()
            assert run([{**ROW, name: cell}]) == "Imported: 0. Already there: 1."


def test_what_a_row_does_not_say_is_no_difference(run, options):
    run([{**ROW, **options, "language": "pt-br"}])
    row = {**ROW, "secret": "", "language": "", "events": "test.*, test.ping"}
    assert run([row], "--update") == "Imported: 0. Updated: 0. Already there: 1."
    assert Endpoint.objects.get().revision == Endpoint().revision


def test_a_url_takes_to_another_host_only_the_credentials_of_its_row(run, options):
    run([{**ROW, **options}])
    run([{**ROW, "url": "https://127.0.0.2/", "headers": options["headers"]}], "--update")

    assert "new host: oauth2, client_certificate." in run.output()
    moved = Subscription.objects.get()
    assert (moved.headers, moved.encrypted_oauth2) == (options["headers"], "")


def test_a_row_without_an_id_is_compared_too(run):
    run([{"url": URL, "secret": SECRET}])
    with pytest.raises(CommandError, match="not applied: 1"):
        run([{"url": URL, "secret": OTHER}])
    run([{"url": URL, "secret": [OTHER, SECRET]}], "--update")
    assert [secret.value for secret in Secret.objects.of(Subscription.objects.get())] == [
        OTHER,
        SECRET,
    ]


def test_two_rows_cannot_stand_for_one_subscription(run):
    run([ROW])
    with pytest.raises(CommandError, match="item 2, external_id: It is the subscription"):
        run([ROW, {**ROW, "external_id": None, "secret": OTHER}], "--update")


def test_twins_of_which_one_has_an_id_each_find_their_own(run):
    rows = [ROW, {**ROW, "external_id": None, "secret": OTHER}]
    run(rows)
    assert run(rows) == "Imported: 0. Already there: 2."


def test_an_update_that_is_refused_undoes_the_others(run):
    second = {**ROW, "external_id": "ep_2"}
    run([ROW, second])
    with pytest.raises(CommandError, match="item 2, profile: It is stored with standard"):
        run([{**ROW, "secret": OTHER}, {**second, "profile": "typedit"}], "--update")
    assert {secret.value for secret in Secret.objects.all()} == {SECRET}


def test_a_tenants_new_secret_serves_its_old_and_new_rows(run):
    first = {**ROW, "profile": "typedit", "secret": "a" * 32}
    run([first])
    rows = [{**first, "external_id": id_, "secret": "b" * 32} for id_ in ("ep_2", "ep_1")]
    assert run(rows, "--update") == "Imported: 1. Updated: 1. Already there: 0."
    assert Secret.objects.get().value == "b" * 32


def test_a_profile_that_rotates_with_the_url_loses_no_secret(run, tmp_path):
    row = {**ROW, "profile": "meupedido", "secret": "a" * 32}
    run([row])
    run([{**row, "url": f"{URL}2"}], "--update")
    assert Secret.objects.get().value == "a" * 32

    unknown = [{**row, "url": f"{URL}3", "secret": None}]
    with pytest.raises(CommandError, match="item 1, secret: It is empty"):
        run(unknown, "--update")
    run(unknown, "--update", "--new-secrets", str(tmp_path / "new.json"))
    [written] = json.loads((tmp_path / "new.json").read_text())
    assert written["secret"] == Secret.objects.get().value != "a" * 32


def test_a_new_secret_that_is_also_the_client_secret_opens_polling(run, configure):
    configure(PROFILES={"open-delivery": OpenDelivery(app_id=str(UUID(int=1)))})
    row = {**ROW, "profile": "open-delivery", "secret": "a" * 32}
    run([row])
    run([{**row, "secret": "b" * 32}], "--update")
    client_id = str(Subscription.objects.get().client_id)
    assert subscriptions.authenticate_client(client_id, "b" * 32)
    assert not subscriptions.authenticate_client(client_id, "a" * 32)


def test_a_filter_with_a_comma_is_pointed_out(run):
    rows = [{"url": URL, "secret": SECRET, "filter": {"id": "a, b"}}]
    run(rows, "--tenant", "acme")
    assert 'filter: “id is "a, b"” looks for one text, comma included.' in run.output()
