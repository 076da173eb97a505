"""`get`, for people and as JSON."""

import json

import pyarrow.parquet as pq
import pytest
from harness import QUIRKS, model, parquet_hashes, wikiparq
from small_world import SMALL_SIZES, entity, multitude, release_of, statement, time, world, write_dump

pytest_plugins = ["servers", "cluster_support"]

EMPTY_PARTS = {"descriptions": {}, "aliases": {}, "sitelinks": {}}
MILLBROOK = """\
Q64  Millbrook
item, revision 100

  instance of (P31): city (Q515)
  country (P17): Sudia (Q31)
  coordinate location (P625): 52.5, 13.4
  area (P2046): 891 square kilometre (Q712226)
  population (P1082): 3000
      point in time (P585): 1990
  population (P1082): 3500  [preferred]
      point in time (P585): 2020-06
"""
ADA = """\
Q42  Ada Pond
made-up writer
also known as: A. Pond
item, revision 100

  instance of (P31): human (Q5)
  date of birth (P569): 1952-03-11
  place of birth (P19): Millbrook (Q64)
  VIAF ID (P214): 113230702

  enwiki: Ada Pond
"""


def release_world(folder, *flags):
    return release_of(write_dump(folder / "world.json", world(repeats=True)), folder / "store", "world", *flags)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return release_world(tmp_path_factory.mktemp("whole"), *SMALL_SIZES)


def get(release, *arguments, **options):
    return wikiparq("get", "--store", release.parent, "--name", release.name, *arguments, **options)


def assert_round_trip(dump, folder):
    """Equal rows make equal bytes, so the hashes compare every table and `unmapped`."""
    ids = [one["id"] for one in model.entities(dump)]
    first, again = release_of(dump, folder / "store", "first"), folder / "again.json"
    again.write_text(get(first, "--json", *ids).stdout)
    assert [json.loads(line)["id"] for line in again.read_bytes().splitlines()] == ids
    assert parquet_hashes(release_of(again, folder / "store", "again")) == parquet_hashes(first)


def test_json_of_quirks_converts_to_the_same_tables(tmp_path):
    assert_round_trip(QUIRKS, tmp_path)


def test_json_of_the_newest_revisions_converts_to_the_same_tables(tmp_path):
    assert_round_trip(write_dump(tmp_path / "world.json", world(repeats=True)), tmp_path)


def test_json_of_real_entities_converts_to_the_same_tables(real_data, tmp_path):
    assert_round_trip(real_data / "mixed.json.bz2", tmp_path)


def test_ids_are_found_at_the_edges_of_pages_and_row_groups(tmp_path):
    entities = sorted(multitude(), key=lambda one: one["id"])
    release = release_of(write_dump(tmp_path / "many.json", entities), tmp_path / "store", "many")
    assert pq.ParquetFile(release / "main/claims/all/part-0-of-1.parquet").num_row_groups > 1
    for edge in (0, -1):
        wanted = [entities[start + edge] for start in range(0, len(entities), 2048)]
        lines = get(release, "--json", *(one["id"] for one in wanted)).stdout.splitlines()
        assert [json.loads(line) for line in lines] == [one | EMPTY_PARTS for one in wanted]


@pytest.mark.parametrize("claims", ["claims", "statements"])
def test_json_has_the_unmapped_values_back_in_place(tmp_path, claims):
    novel = statement("P31", "Q5") | {"novelty": [1, {"a": None}]}
    statements = {"P31": [{"rank": "normal"}, novel]}
    odd = {"id": "Q1", "type": "item", "forms": [{"id": "L1-F1"}], "pageid": "seven", claims: statements}
    release = release_of(write_dump(tmp_path / "odd.json", [odd]), tmp_path / "store", "odd")
    got = json.loads(get(release, "--json", "Q1").stdout)
    assert (got["forms"], got["pageid"]) == (odd["forms"], "seven")
    assert [got[name] for name in ("claims", "statements") if got.get(name)] == [statements]


def test_entities_are_shown_with_names_in_the_order_asked(whole):
    assert get(whole, "Q64", "Q42").stdout == f"{MILLBROOK}\n{ADA}"


def test_names_fall_back_to_mul_and_then_to_english(whole, tmp_path):
    assert "  country (de) (P17): Sudia (Q31)\n" in get(whole, "Q64", "--language", "de").stdout
    assert get(whole, "Q42", "--language", "fr").stdout == ADA.replace("Ada Pond", "Ada de l'Étang", 1)
    both = write_dump(tmp_path / "both.json", [entity("Q1", {"en": "English", "mul": "Shared"})])
    assert get(release_of(both, tmp_path / "store", "both"), "Q1", "--language=fr").stdout.startswith("Q1  Shared\n")


@pytest.mark.parametrize("flag", ["--claim=P31:Q515", "--tables=labels,claims,entities"])
def test_a_filtered_release_still_has_names(tmp_path, flag):
    assert get(release_world(tmp_path, flag), "Q64").stdout == MILLBROOK


def test_an_entity_of_the_scholar_set_has_names_from_main(whole):
    assert "instance of (P31): scholarly article (Q13442814)" in get(whole, "Q800").stdout


@pytest.mark.parametrize("spelling", ["q42", "wd:Q42", f"{model.ENTITY_URI}Q42"])
def test_an_id_may_be_spelled_in_other_ways(whole, spelling):
    assert get(whole, spelling).stdout == ADA


def test_missing_ids_are_an_error_after_the_others_are_shown(whole):
    done = get(whole, "Q404", "Q42", "Q4", expect=1)
    assert done.stdout == ADA
    assert "not found in world: Q404, Q4" in done.stderr


@pytest.mark.parametrize(
    ("precision", "calendar", "shown"),
    [(7, "Q1985727", "1500 (century)"), (8, "Q1985727", "1500 (decade)"), (11, "Q1985786", "1500-03-04 (Julian)")],
)
def test_a_time_claims_no_more_than_is_known(tmp_path, precision, calendar, shown):
    when = time("+1500-03-04", precision)
    when["value"]["calendarmodel"] = model.ENTITY_URI + calendar
    dump = write_dump(tmp_path / "dump.json", [entity("Q1", "one", statement("P569", when))])
    assert f"P569: {shown}\n" in get(release_of(dump, tmp_path / "store", "r"), "Q1").stdout


def test_control_characters_do_not_reach_the_terminal(tmp_path):
    dump = write_dump(tmp_path / "odd.json", [entity("Q1", "red \x1b[31m\nline")])
    assert get(release_of(dump, tmp_path / "store", "odd"), "Q1").stdout.startswith("Q1  red \\u{1b}[31m\\nline\n")


def test_parts_that_cannot_hold_the_id_are_not_read(tmp_path):
    release = release_world(tmp_path, *SMALL_SIZES)
    parts = sorted(release.glob("main/claims/all/*.parquet"))
    assert len(parts) > 1
    # Q64 sorts after all the strangers.
    for part in [*parts[:-1], *release.glob("scholar/claims/all/*.parquet"), *release.glob("*/labels/de/*.parquet")]:
        part.unlink()
    assert get(release, "Q64").stdout == MILLBROOK


def test_the_pages_of_a_look_up_share_their_requests(tmp_path, s3, bucket, proxy):
    named = (statement("P31", f"Q{number * 7919 % 100_003}", source="Q5") for number in range(60_000))
    dump = write_dump(tmp_path / "many.json", [entity(f"Q{n}", "one", one) for n, one in enumerate(named)])
    store = f"s3://{bucket.name}/store"
    wikiparq("release", dump, "--store", store, env=s3.env)
    shown = wikiparq("get", "Q4", "--store", store, env=s3.env | proxy.env).stdout
    assert "P31: one (Q31676)" in shown
    # Claims have 94 columns.
    assert 2 < sum(request.matches("GET", "/claims/all/") for request in proxy.requests) < 15
