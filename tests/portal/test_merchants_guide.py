import re
from pathlib import Path

from django_webhooks.models import Endpoint, clock
from tests.panel.support import url

GUIDE = Path(__file__).parents[2] / "docs" / "guia-do-lojista.md"


def test_every_name_in_bold_is_on_a_screen(admin_client, paths, subscribe, settings):
    settings.LANGUAGE_CODE = "pt-br"
    paused = subscribe(tenant="store", profile="meupedido").subscription
    Endpoint.objects.filter(pk=paused.pk).update(paused_at=clock.now())
    subscribe(tenant="store")
    subscribe(tenant="store", filter={"id": "another"})
    more = [url("subscription_change", paused.pk), url("subscription_url", paused.pk), "/admin/"]
    screens = "".join(admin_client.get(path).text for path in [*paths, *more])
    Endpoint.objects.update(disabled_at=clock.now())
    screens += admin_client.get(more[0]).text

    names = set(re.findall(r"\*\*([A-Z][^*]+)\*\*", GUIDE.read_text(encoding="utf-8")))
    assert len(names) > 20
    assert [name for name in names if not re.search(rf">\s*{name}\s*<", screens)] == []
