"""`diff` compares content, not files."""

import random
from collections import Counter

import pyarrow.parquet as pq
import pytest
from harness import model, wikiparq
from small_world import ARTICLE, SMALL_SIZES, entity, multitude, release_of, statement, stranger, world, write_dump

OWN_TABLES = ["labels", "descriptions", "aliases", "links", "claims", "entities"]


@pytest.fixture
def diff(tmp_path):
    """diff(old, new) releases two lists of entities, cut differently, and returns the rows of `diff --out`."""

    def run(old, new, pieces=SMALL_SIZES):
        store, out = tmp_path / "store", tmp_path / "changes.parquet"
        release_of(write_dump(tmp_path / "old.json", old), store, "old")
        release_of(write_dump(tmp_path / "new.json", new), store, "new", *pieces)
        printed = wikiparq("diff", "old", "new", "--store", store, "--out", out).stdout
        changes = pq.read_table(out)
        assert changes.column_names == ["id", "change", "tables"]
        counts = Counter(changes["change"].to_pylist())
        assert printed == "".join(f"{kind}: {counts[kind]}\n" for kind in ("added", "removed", "changed"))
        return [tuple(row.values()) for row in changes.to_pylist()]

    return run


def modelled_changes(old, new):
    def rows(table, one):
        key = model.KEY_COLUMN[table]
        return sorted(model.rows(table, one), key=lambda row: row.get(key, "")) if one else []

    before, after = ({one["id"]: one for one in entities} for entities in (old, new))
    for name in sorted(before.keys() | after.keys()):
        tables = [table for table in OWN_TABLES if rows(table, before.get(name)) != rows(table, after.get(name))]
        if tables:
            yield name, "added" if name not in before else "removed" if name not in after else "changed", tables


def test_changes_equal_the_model(diff):
    old, rng = world(), random.Random(2)

    def edited(one):
        part = rng.choice(["labels", "descriptions", "aliases", "sitelinks", "claims", "lastrevid"])
        return one | {part: stranger(one["id"], rng, revision=101)[part]}

    new = [edited(one) if rng.random() < 0.4 else one for one in old[20:]]
    new += [stranger(f"Q{number}", rng) for number in range(2000, 2015)]
    expected = list(modelled_changes(old, new))
    assert {kind for _, kind, _ in expected} == {"added", "removed", "changed"}
    assert diff(old, new) == expected


def test_another_order_and_other_parts_are_no_change(diff):
    assert diff(world(), world()[::-1]) == []


def test_row_groups_need_not_line_up(diff):
    old = multitude()
    new = [*old[1:9999], old[9999] | {"claims": {}}, *old[10_000:]]
    assert diff(old, new, pieces=[]) == [
        ("Q0", "removed", ["labels", "claims", "entities"]),
        ("Q9999", "changed", ["claims"]),
    ]


def test_an_entity_that_moves_to_the_other_set_is_only_changed(diff):
    old, new = (entity("Q1", "moves", statement("P31", kind)) for kind in ("Q5", ARTICLE))
    assert diff([old], [new]) == [("Q1", "changed", ["claims"])]


def test_labels_that_swap_languages_are_a_change(diff):
    old, new = entity("Q1", {"en": "a", "de": "b"}), entity("Q1", {"en": "b", "de": "a"})
    assert diff([old], [new]) == [("Q1", "changed", ["labels"])]


def test_a_new_name_does_not_change_those_who_refer_to_it(diff):
    referrer = entity("Q1", "refers", statement("P31", "Q2"))
    assert diff([referrer, entity("Q2", "old")], [referrer, entity("Q2", "new")]) == [("Q2", "changed", ["labels"])]


def test_unmapped_values_are_compared(diff):
    old, new = (entity("Q1", "odd") | {"novelty": value} for value in (1, 2))
    assert diff([old], [new]) == [("Q1", "changed", ["unmapped"])]


@pytest.mark.parametrize(("other", "cause"), [("labels", "no entities table"), ("absent", "no promoted release")])
def test_what_cannot_be_compared_is_refused(tmp_path, other, cause):
    dump, store = write_dump(tmp_path / "one.json", [entity("Q1", "one")]), tmp_path / "store"
    release_of(dump, store, "whole")
    release_of(dump, store, "labels", "--tables=labels")
    assert cause in wikiparq("diff", "whole", other, "--store", store, expect=1).stderr
