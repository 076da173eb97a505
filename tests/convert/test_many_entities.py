"""Commands that have more ids to deal with than they hold at once."""

import random
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from harness import wikiparq
from small_dumps import release

LINE = b'{"type":"item","id":"Q%d","labels":{"en":{"language":"en","value":"%s"}},"lastrevid":%d}\n'


def lines(numbers, label, revision):
    return b"".join(LINE % (number, label, revision) for number in numbers)


def column(folder, table, name):
    parts = sorted(folder.glob(f"main/{table}/*/*.parquet"))
    return pa.concat_tables(pq.ParquetFile(part).read([name]) for part in parts)[name].to_pylist()


def in_order(numbers):
    """As their ids sort."""
    return sorted(numbers, key=str)


def test_a_diff_of_more_changes_than_one_pass_holds(tmp_path):
    """A pass holds 900,000 ids. Each kind of change is spread over all of them."""
    count, kinds = 1_000_000, {0: "removed", 1: "added", 2: "same", 3: "touched"}
    numbers = {kind: range(100 + rest, count, 100) for rest, kind in kinds.items()}
    numbers["relabelled"] = [number for number in range(100, count) if number % 100 not in kinds]
    old = lines((number for number in range(100, count) if number % 100 != 1), b"old", 1)
    new = lines(numbers["same"], b"old", 1) + lines(numbers["touched"], b"old", 2)
    new += lines(numbers["relabelled"], b"new", 1) + lines(numbers["added"], b"new", 1)
    for name, text in [("old", old), ("new", new)]:
        wikiparq("release", "-", "--store", tmp_path, "--name", name, "--part-size", "300KB", input=text)
    printed = wikiparq("diff", "old", "new", "--store", tmp_path, "--out", tmp_path / "changes.parquet").stdout

    changes = {
        "removed": "removed: labels entities",
        "added": "added: labels entities",
        "touched": "changed: entities",
        "relabelled": "changed: labels",
    }
    changed = in_order(number for number in range(100, count) if number % 100 != 2)
    found = pq.read_table(tmp_path / "changes.parquet")
    described = pc.binary_join_element_wise(found["change"], pc.binary_join(found["tables"], " "), ": ")
    assert found["id"].equals(pa.chunked_array([[f"Q{number}" for number in changed]]))
    assert described.equals(pa.chunked_array([[changes[kinds.get(number % 100, "relabelled")] for number in changed]]))
    assert printed == "added: 9,999\nremoved: 9,999\nchanged: 969,903\n"


@pytest.mark.parametrize("options", [(), ("--part-size", "200KB")], ids=["one group", "many groups"])
def test_more_repeated_ids_than_one_merge_holds(tmp_path, options):
    """A merge holds 250,000. The winner is the earlier line for a third, and wins by being later for another."""
    thirds = [range(first, 270_001, 3) for first in (1, 2, 3)]
    text = lines(thirds[0], b"wins", 2) + lines(thirds[1], b"loses", 1) + lines(thirds[2], b"loses", 2)
    text += lines(range(270_001, 271_001), b"wins", 2)
    text += lines(thirds[2], b"wins", 2) + lines(thirds[0], b"loses", 1) + lines(thirds[1], b"wins", 2)
    outcome = release(tmp_path, "-", "--chunk-size", "4MB", *options, input=text)
    assert (outcome.counts["entities"], outcome.counts["superseded_entities"]) == (271_000, 270_000)
    ids = [f"Q{number}" for number in in_order(range(1, 271_001))]
    assert [column(outcome.folder, table, "id") == ids for table in ("labels", "entities")] == [True, True]
    assert Counter(column(outcome.folder, "labels", "value")) == {"wins": 271_000}
    assert Counter(column(outcome.folder, "entities", "lastrevid")) == {2: 271_000}
    wikiparq("verify", "--store", outcome.folder.parent)


@pytest.fixture
def subset(tmp_path):
    """Takes some of 60,000 items, each labelled with its number."""
    release(tmp_path, "-", input=b"".join(LINE % (number, b"%d" % number, 1) for number in range(1, 60_001)))
    command = ("subset", "--store", tmp_path / "store", "--name", "r", "--to", "part", "--ids", "-")
    return lambda rows, **how: wikiparq(*command, input="\n".join(rows).encode(), **how)


ID_FILES = {
    "a list": ([], "Q{}"),
    "a query's CSV": (["label,item"], '"a, b",http://www.wikidata.org/entity/Q{}'),
    "labels that look like comments": (["label\titem"], "#1\tQ{}"),
}


@pytest.mark.parametrize("form", ID_FILES)
def test_a_subset_of_more_ids_than_tell_the_files_layout(tmp_path, subset, form):
    """The first 10,000 rows tell it."""
    (header, row), chosen = ID_FILES[form], random.Random(1).sample(range(1, 60_001), 25_000)
    printed = subset(header + [row.format(number) for number in [*chosen, 70_000, *chosen[:100]]]).stdout
    assert "Not found in r (1): Q70000" in printed
    part = tmp_path / "store/part"
    assert column(part, "entities", "id") == [f"Q{number}" for number in in_order(chosen)]
    assert column(part, "labels", "value") == [str(number) for number in in_order(chosen)]


def test_a_mistyped_id_far_down_a_list_is_refused(subset):
    rows = [f"Q{number}" for number in range(1, 25_000)]
    rows[20_000] = "Q2000l"
    assert 'line 20001: "Q2000l" is not an id' in subset(rows, expect=1).stderr
