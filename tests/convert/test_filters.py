"""A filtered release is the release of a dump that was cut down the obvious way."""

import json

import pytest
from harness import model, parquet_hashes, wikiparq
from small_world import (
    CITY,
    HUMAN,
    SMALL_SIZES,
    assert_is_cut_from,
    manifest_of,
    release_of,
    truthy_values,
    world,
    write_dump,
)

FILTERS = {
    "languages": {"languages": ["en", "zh-hans"]},
    "sites": {"sites": ["enwiki"]},
    "properties without the one that decides the set": {"properties": ["P50", "P2046"]},
    "tables": {"tables": ["labels", "links"]},
    "claims_labels without what it is made from": {"tables": ["claims_labels"]},
    "claim with values": {"claim": {"P31": [HUMAN, CITY]}},
    "claim of any value": {"claim": {"P1082": []}},
    "two claims": {"claim": {"P31": [HUMAN], "P17": ["Q30"]}},
    "claim on a property that is left out": {"claim": {"P17": ["Q31"]}, "properties": ["P50"]},
    "claim without the claims table": {"claim": {"P31": [HUMAN]}, "tables": ["labels"], "languages": ["en"]},
    "all at once": {
        "languages": ["de"],
        "sites": ["dewiki"],
        "properties": ["P31", "P50"],
        "tables": ["aliases", "links", "claims", "claims_labels", "entities"],
        "claim": {"P31": [HUMAN]},
    },
}


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    return write_dump(tmp_path_factory.mktemp("world") / "world.json", world())


def check_filters(dump, store, *flags, claim=None, **lists):
    conditions = (claim or {}).items()
    flags += tuple(f"--{flag}={','.join(values)}" for flag, values in lists.items())
    flags += tuple(f"--claim={prop}:{','.join(values)}".rstrip(":") for prop, values in conditions)

    def meets_all(entity):
        held = ((truthy_values(entity, prop), wanted) for prop, wanted in conditions)
        return all(values & set(wanted) if wanted else values for values, wanted in held)

    assert_is_cut_from(dump, release_of(dump, store, "cut", *flags), meets_all, **lists)


@pytest.mark.parametrize("repeats", [False, True], ids=["unique ids", "repeated ids"])
@pytest.mark.parametrize("case", FILTERS)
def test_filters_equal_the_model(tmp_path, case, repeats):
    dump = write_dump(tmp_path / "world.json", world(repeats))
    check_filters(dump, tmp_path / "store", *SMALL_SIZES, **FILTERS[case])


def test_filters_equal_the_model_on_real_entities(tmp_path, real_data):
    check_filters(real_data / "mixed.json.bz2", tmp_path, languages=["en"], sites=["enwiki"], claim={"P31": [HUMAN]})


def test_stages_apply_the_filters_that_partition_was_given(tmp_path, dump):
    flags = ["--languages", "fr", "--claim", f"P31:{HUMAN}", *SMALL_SIZES]
    at_once = release_of(dump, tmp_path, "at-once", *flags)
    for command in (["partition", dump, *flags], ["group"], ["finalise"], ["promote"]):
        wikiparq(*command, "--store", tmp_path, "--name", "staged")
    assert parquet_hashes(tmp_path / "staged") == parquet_hashes(at_once)


def test_manifest_and_cards_record_the_filters(tmp_path, dump):
    release = release_of(dump, tmp_path, "cut", "--languages", "en,de", "--claim", "p31:q515,q5")
    filters = manifest_of(release)["options"]["filters"]
    assert (filters["languages"], filters["claims"]) == (["de", "en"], ["P31:Q5,Q515"])
    cards = [card.read_text() for card in release.glob("*/*/README.md")]
    assert cards and all("--languages de,en" in card and "--claim P31:Q5,Q515" in card for card in cards)


def test_manifest_counts_the_rows_that_were_left_out(tmp_path, dump):
    release = release_of(dump, tmp_path, "cut", "--sites", "enwiki")
    links = [row for entity in model.entities(dump) for row in model.rows("links", entity)]
    assert manifest_of(release)["counts"]["filtered_rows"] == {"links": sum(row["site"] != "enwiki" for row in links)}


def test_values_that_match_nothing_are_named(tmp_path, dump):
    flags = ["--languages=en,yue", "--sites=enwiki,yuewiki", "--properties=P17,P9999", "--claim=P31:Q5,Q404"]
    summary = wikiparq("release", dump, "--store", tmp_path, *flags, *SMALL_SIZES).stdout
    named = [line.split(" matched nothing")[0] for line in summary.splitlines() if "matched nothing" in line]
    assert named == ["--languages yue", "--sites yuewiki", "--properties P9999", "--claim P31:Q404"]


def test_a_claim_that_nobody_meets_gives_an_empty_release(tmp_path, dump):
    release = release_of(dump, tmp_path, "nobody", "--claim", "P31:Q404")
    assert manifest_of(release)["files"] == []
    assert manifest_of(release)["counts"]["unmatched_filters"] == ["--claim P31:Q404"]


def test_a_filtered_release_does_not_become_the_latest(tmp_path, dump):
    release_of(dump, tmp_path, "whole")
    release_of(dump, tmp_path, "cut", "--tables", "labels")
    assert json.loads((tmp_path / "latest.json").read_text())["name"] == "whole"


def test_a_name_belongs_to_its_filters_however_they_are_spelled(tmp_path, dump):
    before = manifest_of(release_of(dump, tmp_path, "cut", "--languages", "en,de"))
    assert manifest_of(release_of(dump, tmp_path, "cut", "--languages", "de", "--languages", "en,en")) == before
    refusal = wikiparq("release", dump, "--store", tmp_path, "--name", "cut", "--languages", "en", expect=1)
    assert "other filters" in refusal.stderr


@pytest.mark.parametrize("flag", ["--tables=label", "--claim=P31:", "--claim=human", "--properties=31", "--sites=,"])
def test_a_malformed_filter_is_wrong_usage(tmp_path, dump, flag):
    assert flag.split("=")[0] in wikiparq("release", dump, "--store", tmp_path, flag, expect=2).stderr
    assert not list(tmp_path.iterdir())
