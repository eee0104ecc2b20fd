from django_webhooks.models import Delivery, Status
from django_webhooks.profiles import Discord, Slack, Teams
from example_project.newsroom.webhooks import article_published
from tests.profiles.chat_services import DiscordService, SlackService, TeamsService
from tests.support.waiting import eventually


def test_a_burst_reaches_each_service_at_its_pace(start_cluster, configure, subscribe, receiver):
    configure(PROFILES={"slack": Slack(), "discord": Discord(), "teams": Teams()})
    services = {"slack": SlackService(), "discord": DiscordService(), "teams": TeamsService()}
    receiver.respond = lambda request: services[request.path[1:].partition("?")[0]](request)
    for name in services:
        assert subscribe(f"/{name}", tenant="daily", profile=name).secret is None
    article_published.emit_many([{"n": number} for number in range(3)], tenant="daily")

    start_cluster()

    eventually(lambda: Delivery.objects.filter(status=Status.DELIVERED).count() == 9)
    for service in services.values():
        assert sorted(service.shown) == [f"Article published\nN: {number}" for number in range(3)]
        # A loaded machine can bring two requests together, but not all three.
        assert service.statuses.count(429) < 2
    assert 204 not in services["discord"].statuses
