"""A newsroom, a restaurant, their subscriptions and four logins."""

from decimal import Decimal
from typing import NamedTuple

from django.contrib.auth.models import Permission, User

from django_webhooks import subscribe
from django_webhooks.access import grant
from example_project.newsroom.models import Article, Dossier, Workspace
from example_project.restaurant.models import Order, Store

PASSWORD = "demo"


class Seeded(NamedTuple):
    draft: Article
    store: Store


def seed(*, newsroom_url: str, restaurant_url: str) -> Seeded:
    User.objects.create_superuser("operator", password=PASSWORD)
    return Seeded(_seed_newsroom(newsroom_url), _seed_restaurant(restaurant_url))


def place_order(store: Store) -> Order:
    return Order.objects.create(store=store, items="6 pães de queijo", total=Decimal("19.90"))


def _seed_newsroom(url: str) -> Article:
    workspace = Workspace.objects.create(name="Jornal Exemplo")
    editor = _staff("editor", works_on=["article", "dossier", "flag"])
    workspace.members.add(editor)
    grant(editor, workspace, "owner", staff=True)
    subscribe(tenant=workspace, url=url, profile="typedit", description="CMS legado")

    dossier = Dossier.objects.create(workspace=workspace, title="Licença da feira")
    Article.objects.create(workspace=workspace, author=editor, title="Biblioteca abre aos domingos")
    return Article.objects.create(
        workspace=workspace, author=editor, dossier=dossier, title="Feira do bairro volta à praça"
    )


def _seed_restaurant(url: str) -> Store:
    store = Store.objects.create(name="Padaria Exemplo")
    merchant = _staff("merchant", works_on=["order", "cancellationrequest"])
    store.members.add(merchant)
    grant(merchant, store, "manager", staff=True)
    grant(User.objects.create_user("customer", password=PASSWORD), store, "owner")
    subscribe(tenant=store, url=url, profile="meupedido", mode="BOTH", description="PDV do balcão")
    return store


def _staff(username: str, *, works_on: list[str]) -> User:
    user = User.objects.create_user(username, password=PASSWORD)
    user.user_permissions.set(Permission.objects.filter(content_type__model__in=works_on))
    return user
