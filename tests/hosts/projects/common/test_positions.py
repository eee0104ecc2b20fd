"""Trees and lists move other rows with `update()` or raw SQL, which only `watching` sees."""

from django.db.models.signals import post_delete, post_save

import django_webhooks
from tests.hosts.projects.common.models import Category, Section, Step
from tests.support.scenarios import showing, values

CategorySerializer = showing(Category, "name", "parent", "level")
SectionSerializer = showing(Section, "name", "depth")
StepSerializer = showing(Step, "name", "order")


def categories():
    food = Category.objects.create(name="Food")
    fruit = Category.objects.create(name="Fruit", parent=food)
    Category.objects.create(name="Pears", parent=fruit)


def sections():
    Section.add_root(name="Food").add_child(name="Fruit").add_child(name="Pears")


def steps():
    for name in ("Wash", "Cut", "Fry"):
        Step.objects.create(name=name)


def test_mptt_emits_a_moved_node_in_its_new_place(oracle):
    def move():
        Category.objects.get(name="Pears").move_to(Category.objects.get(name="Food"))

    oracle.bind("category.saved", post_save, Category, CategorySerializer)
    events = oracle.run(move, given=categories)
    assert values(events, "name", "parent", "level") == [("Pears", 1, 1)]


def test_mptt_emits_a_node_whose_parent_its_own_sql_changed(oracle):
    def move():
        pears = Category.objects.get(name="Pears")
        pears.parent = None
        pears.save()

    oracle.bind("category.moved", post_save, Category, CategorySerializer, fields=["parent"])
    assert values(oracle.run(move, given=categories), "name", "level") == [("Pears", 0)]


def test_mptt_emits_the_descendants_of_a_watched_move(oracle):
    def move():
        with django_webhooks.watching(Category.objects.all()):
            Category.objects.get(name="Fruit").move_to(None)

    oracle.bind("category.moved", post_save, Category, CategorySerializer, fields=["level"])
    events = oracle.run(move, given=categories)
    assert sorted(values(events, "name", "level")) == [("Fruit", 0), ("Pears", 1)]


def test_mptt_emits_each_node_of_a_deleted_branch(oracle):
    oracle.bind("category.deleted", post_delete, Category, CategorySerializer)
    events = oracle.run(lambda: Category.objects.get(name="Fruit").delete(), given=categories)
    assert sorted(values(events, "name")) == ["Fruit", "Pears"]


def test_treebeard_emits_new_nodes(oracle):
    oracle.bind("section.saved", post_save, Section, SectionSerializer)
    assert values(oracle.run(sections), "depth") == [1, 2, 3]


def test_treebeard_emits_a_watched_move(oracle):
    def move():
        with django_webhooks.watching(Section.objects.all()):
            Section.objects.get(name="Fruit").move(Section.objects.get(name="Food"), "right")

    oracle.bind("section.moved", post_save, Section, SectionSerializer, fields=["depth"])
    events = oracle.run(move, given=sections)
    assert sorted(values(events, "name", "depth")) == [("Fruit", 1), ("Pears", 2)]


def test_treebeard_emits_each_node_of_a_deleted_branch(oracle):
    oracle.bind("section.deleted", post_delete, Section, SectionSerializer)
    events = oracle.run(lambda: Section.objects.get(name="Fruit").delete(), given=sections)
    assert sorted(values(events, "name")) == ["Fruit", "Pears"]


def test_ordered_model_emits_both_rows_of_a_swap(oracle):
    oracle.bind("step.saved", post_save, Step, StepSerializer)
    events = oracle.run(lambda: Step.objects.get(name="Fry").up(), given=steps)
    assert values(events, "name", "order") == [("Fry", 1), ("Cut", 2)]


def test_ordered_model_emits_each_row_of_a_watched_move_once(oracle):
    def move():
        with django_webhooks.watching(Step.objects.all()):
            Step.objects.get(name="Fry").top()

    oracle.bind("step.saved", post_save, Step, StepSerializer)
    events = oracle.run(move, given=steps)
    assert sorted(values(events, "order", "name")) == [(0, "Fry"), (1, "Wash"), (2, "Cut")]
