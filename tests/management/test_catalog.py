import pytest
from django.core.management import CommandError, call_command


def catalog(*arguments):
    call_command("webhooks", "catalog", *arguments)


def test_it_writes_the_chosen_profile_and_language(tmp_path):
    file = tmp_path / "page.html"
    origin = "--origin=https://api.example.com/"
    catalog("--profile= MeuPedido", "--language=pt_BR", origin, f"--output={file}")
    html = file.read_text(encoding="utf-8")
    assert "X-MeuPedido-Signature" in html
    assert "Endereços de origem" in html
    assert "https://api.example.com/open-delivery/oauth/token" in html


def test_it_prints_the_default_profile_in_the_projects_language(capsys, settings):
    settings.LANGUAGE_CODE = "pt-br"
    catalog()
    html = capsys.readouterr().out
    assert "webhook-signature" in html
    assert "Endere&#231;os de origem" in html


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("--profile=other", "standard, typedit, meupedido"),
        ("--language=fr", "only en and pt-br"),
        ("--origin=https://example.com/api", "a scheme and a host"),
        ("--output=.", "Cannot write"),
    ],
)
def test_a_bad_argument_is_named(argument, cause):
    with pytest.raises(CommandError, match=cause):
        catalog(argument)
