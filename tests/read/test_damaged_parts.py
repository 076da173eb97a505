"""A release that lacks tables, or has a flipped bit in a part's footer or page index, never gives a wrong answer."""

import json
import random
import re

import pyarrow.parquet as pq
import pytest
from harness import parquet_hashes
from operating import Store
from small_dumps import item, pointing, terms
from small_world import write_dump

# Enough for several pages.
COUNT = 5000
IDS = ["Q1", "Q1500", "Q3000", "Q4500", "Q999"]
LARGE, SMALL, CLAIMS = (f"main/{key}/part-0-of-1.parquet" for key in ("labels/en", "labels/de", "claims/all"))
TABLE_FIELDS = {"labels", "descriptions", "aliases", "claims", "sitelinks"}


def entities():
    noise = random.Random(1)
    for number in range(1, COUNT + 1):
        labels = terms(en=noise.randbytes(20).hex()) | (terms(de="Teich") if f"Q{number}" in IDS else {})
        yield item(number, labels=labels, claims=pointing(P31=f"Q{noise.randrange(COUNT)}") if number % 2 else {})


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """With a subset, and a twin that differs in one entity of each part."""
    folder = tmp_path_factory.mktemp("sound")
    store, dump = Store(folder / "store"), write_dump(folder / "dump.json", list(entities()))
    store("release", dump)
    other = [item(1, labels=terms(en="other", de="anders")), *list(entities())[1:]]
    store.named("twin")("release", write_dump(folder / "other.json", other))
    subset(store, "sound")
    assert (store.published / SMALL).stat().st_size < 65_536 < (store.published / LARGE).stat().st_size
    return store


def subset(store, name, **options):
    return store("subset", "--to", name, "--ids", "-", input=",".join(IDS).encode(), **options)


def flips(path, count):
    """Damages a part after its last page, a bit at a time: in each id that bounds rows, and in `count` more places."""
    whole, footer, rng = path.read_bytes(), pq.read_metadata(path), random.Random(f"{path.parent.name} {count}")
    last = footer.row_group(footer.num_row_groups - 1).column(footer.num_columns - 1)
    start = (last.dictionary_page_offset or last.data_page_offset) + last.total_compressed_size
    in_ids = [(found.start(), rng.randrange(7)) for found in re.compile(rb"Q\d").finditer(whole, start)]
    assert in_ids
    for at, bit in in_ids + [(rng.randrange(start, len(whole)), rng.randrange(8)) for _ in range(count)]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << bit]) + whole[at + 1 :])
        yield f"bit {bit} of byte {at}"
    path.write_bytes(whole)


def is_refused(done, part, flip):
    assert done.returncode in (0, 1) and "panicked" not in done.stderr, f"{flip}: {done.stderr}"
    assert done.returncode == 0 or part in done.stderr, f"{flip}: {done.stderr}"
    return done.returncode == 1


@pytest.mark.parametrize("part", [LARGE, SMALL, CLAIMS])
def test_get_is_right_or_names_the_file(sound, tmp_path, part):
    store, right = sound.copy(tmp_path / "store"), sound("get", "--json", *IDS).stdout
    for flip in flips(store.published / part, 16):
        done = store("get", "--json", *IDS, expect=None)
        assert is_refused(done, part, flip) or done.stdout == right, flip


@pytest.mark.parametrize("part", [LARGE, SMALL, CLAIMS])
def test_diff_is_right_or_names_the_file(sound, tmp_path, part):
    store, right = sound.copy(tmp_path / "store"), sound("diff", "r", "twin").stdout
    for flip in flips(store.published / part, 8):
        done = store("diff", "r", "twin", expect=None)
        assert is_refused(done, part, flip) or done.stdout == right, flip


@pytest.mark.parametrize("part", [LARGE, CLAIMS])
def test_a_subset_is_right_or_names_the_file(sound, tmp_path, part):
    store, right = sound.copy(tmp_path / "store"), parquet_hashes(sound.root / "sound")
    for number, flip in enumerate(flips(store.published / part, 3)):
        done = subset(store, f"few-{number}", expect=None)
        assert is_refused(done, part, flip) or parquet_hashes(store.root / f"few-{number}") == right, flip


def test_json_of_a_partial_copy_leaves_out_the_tables_that_it_lacks(sound, tmp_path):
    copy, whole = Store(tmp_path, "copy"), json.loads(sound("get", "--json", "Q1").stdout)
    sound("download", copy.published, "--tables", "labels,aliases,entities")
    absent = {"descriptions", "claims", "sitelinks"}
    assert absent < set(whole)
    found = json.loads(copy("get", "--json", "Q1").stdout)
    assert not absent & set(found)
    assert (found["labels"], found["type"]) == (whole["labels"], "item")


def test_json_of_a_release_of_some_tables_leaves_out_the_others(tmp_path):
    store = Store(tmp_path / "store")
    store("release", write_dump(tmp_path / "dump.json", [item(1)]), "--tables", "labels,claims")
    found = json.loads(store("get", "--json", "Q1").stdout)
    assert TABLE_FIELDS & set(found) == {"labels", "claims"} and found["claims"] == {}
