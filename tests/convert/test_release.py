"""`wikiparq release` on one machine: what it publishes, what it says, and what it refuses."""

import itertools
import json
import random
import re
import shlex
import shutil
from pathlib import Path

import duckdb
import pytest
from harness import QUIRKS, SAMPLE, assert_matches_model, model, parquet_hashes, wikiparq

SETS = ("main", "scholar")


def release(source, store, *options, **how):
    """Makes the release `r`."""
    return wikiparq("release", source, "--store", store, "--name", "r", *options, **how)


def entity_lines(dump):
    return [line.rstrip(",") for line in dump.read_text().splitlines()[1:-1]]


def write_dump(path, lines):
    path.write_text("[\n" + ",\n".join(lines) + "\n]\n")
    return path


def manifest_of(store):
    return json.loads((store / "r/manifest.json").read_text())


def assert_unpromoted(store):
    assert not (store / "r/manifest.json").exists() and not (store / "latest.json").exists()


@pytest.mark.parametrize("dump", [SAMPLE, QUIRKS], ids=lambda path: path.stem)
def test_made_up_entities_match_the_model(dump, tmp_path):
    release(dump, tmp_path)
    assert_matches_model(dump, tmp_path / "r")


@pytest.mark.parametrize("name", ["head-2023", "head-2015", "mixed"])
def test_real_entities_match_the_model(name, real_data, tmp_path):
    dump = real_data / f"{name}.json.bz2"
    release(dump, tmp_path)
    assert_matches_model(dump, tmp_path / "r")


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2"], ids=["plain", "gzip", "bzip2"])
def test_many_chunks_and_parts_match_the_model(suffix, make_dump, tmp_path):
    dump = make_dump(40)
    release(f"{dump}{suffix}", tmp_path, "--chunk-size", "200KB", "--part-size", "300KB")
    assert_matches_model(dump, tmp_path / "r")
    state = tmp_path / "_work/r/state"
    assert len(list(state.glob("partition-*"))) > 10 and not list(state.glob("ingest-*")), "it was not cut into ranges"
    assert len(list(tmp_path.glob("r/main/claims/all/*.parquet"))) > 3


def test_shuffled_lines_are_compacted_and_match_the_model(tmp_path):
    """Hundreds of chunks that each span all ids are more than one merge may hold open."""
    ids, lines = [f"Q{number}" for number in random.Random(1).sample(range(10**6, 10**7), 12_000)], []
    for own, parent in itertools.pairwise(ids):
        value = {"type": "wikibase-entityid", "value": {"entity-type": "item", "id": parent}}
        claim = {"mainsnak": {"snaktype": "value", "property": "P279", "datavalue": value}, "rank": "normal"}
        labels = {"en": {"language": "en", "value": f"a kind of {parent}"}}
        lines.append(json.dumps({"type": "item", "id": own, "labels": labels, "claims": {"P279": [claim]}}))
    dump = write_dump(tmp_path / "shuffled.json", lines)
    release(dump, tmp_path, "--chunk-size", "15KB", "--part-size", "2KB")
    for table in ("claims", "labels"):
        assert list(tmp_path.glob(f"_work/r/main/state/{table}-compact-*")), f"{table} was not compacted"
    assert_matches_model(dump, tmp_path / "r")


@pytest.mark.parametrize("entity_id", ["Q64", "Q3020388", "P17"], ids=["item", "scholarly", "property"])
def test_one_entity_makes_a_release(entity_id, tmp_path):
    lines = [line for line in entity_lines(SAMPLE) if json.loads(line)["id"] == entity_id]
    dump = write_dump(tmp_path / "one.json", lines)
    release(dump, tmp_path)
    assert_matches_model(dump, tmp_path / "r")
    assert manifest_of(tmp_path)["counts"]["entities"] == 1


def test_the_manifest_lists_every_part_and_no_scratch_is_left(make_dump, tmp_path):
    release(make_dump(3), tmp_path, "--part-size", "30KB")
    assert {file["path"]: file["sha256"] for file in manifest_of(tmp_path)["files"]} == parquet_hashes(tmp_path / "r")
    assert json.loads((tmp_path / "latest.json").read_text())["name"] == "r"
    work = [path.relative_to(tmp_path) for path in tmp_path.glob("_work/**/*") if path.is_file()]
    assert [path for path in work if not {"state", "audit"} & set(path.parts)] == []


def test_claims_are_written_first_and_claims_labels_after_both_sets_labels(make_dump, tmp_path):
    release(make_dump(3), tmp_path, "--part-size", "30KB", "--threads", 4, "--memory", "2GB")

    def written(set_name, table):
        return [part.stat().st_mtime_ns for part in tmp_path.glob(f"r/{set_name}/{table}/*/*.parquet")]

    for set_name in SETS:
        for table in model.KEY_COLUMN.keys() - {"claims"}:
            assert max(written(set_name, "claims")) <= min(written(set_name, table)), f"{set_name}/{table}"
    assert max(written("*", "labels")) <= min(written("*", "claims_labels"))


@pytest.mark.parametrize("part, table", [("claims", "claims"), ("sitelinks", "links"), ("labels", "labels")])
def test_promotion_refuses_rows_that_a_transform_dropped(part, table, tmp_path):
    """The partitions and sidecars are those of a dump with a row less, so only the parser's counts can tell."""
    entities = model.entities(SAMPLE)
    next(entity for entity in entities if entity["id"] == "Q937")[part].popitem()
    lesser = write_dump(tmp_path / "lesser.json", map(json.dumps, entities))
    store, donor = tmp_path / "store", tmp_path / "donor"
    wikiparq("partition", SAMPLE, "--store", store, "--name", "r")
    wikiparq("partition", lesser, "--store", donor, "--name", "r")
    shutil.copytree(donor, store, dirs_exist_ok=True, ignore=shutil.ignore_patterns("state"))
    wikiparq("finalise", "--store", store)

    for refused in (wikiparq("promote", "--store", store, expect=1), release(SAMPLE, store, expect=1)):
        counts = re.search(rf"main {table} has (\d+) rows, but the parser counted (\d+)", refused.stderr)
        assert counts and int(counts[1]) == int(counts[2]) - 1, refused.stderr
        assert_unpromoted(store)


def test_the_summary_has_true_figures_and_a_query_that_runs(tmp_path):
    summary = wikiparq("release", SAMPLE, cwd=tmp_path).stdout
    folder = tmp_path / "wikiparq-store/sample"
    assert re.match(rf"Released sample: {len(entity_lines(SAMPLE))} entities in [\d.]+ ?\w+", summary)
    assert f"The files are in {folder}" in summary
    for table in model.KEY_COLUMN:
        [(rows,)] = duckdb.sql(f"SELECT count(*) FROM '{folder}/*/{table}/*/*.parquet'").fetchall()
        assert re.search(rf"^ *{table} +{rows:,} +[\d.]+ kB", summary, re.MULTILINE), table
    *_, query = shlex.split(summary.splitlines()[-1])
    assert duckdb.sql(query).fetchall()


def test_a_pipe_gets_plain_log_lines(tmp_path):
    log = release(SAMPLE, tmp_path).stderr
    assert log and all(re.fullmatch(r"\d{4}-\S+ +INFO [^\x1b█░]+", line) for line in log.splitlines())


@pytest.mark.parametrize(
    "suffix, damage, cause",
    [
        ("", "cut", "the line ends"),
        ("", "overwritten", "not JSON"),
        (".gz", "cut", "truncated"),
        (".gz", "overwritten", "corrupt"),
        (".bz2", "cut", "truncated"),
        (".bz2", "overwritten", "corrupt"),
    ],
)
def test_a_damaged_source_is_refused_with_file_place_and_cause(suffix, damage, cause, make_dump, tmp_path):
    whole = Path(f"{make_dump(3)}{suffix}")
    data, source, store = whole.read_bytes(), tmp_path / whole.name, tmp_path / "store"
    place = len(data) * 6 // 10
    source.write_bytes(data[:place] + (b"" if damage == "cut" else bytes(8) + data[place + 8 :]))

    error = release(source, store, "--chunk-size", "50KB", expect=1).stderr
    named = re.search(rf"{re.escape(str(source))}: byte (\d+): .*{cause}", error)
    assert named and abs(int(named[1]) - place) < len(data) / 3, error
    assert_unpromoted(store)

    shutil.copy(whole, source)
    release(source, store, "--restart")
    assert manifest_of(store)["counts"]["entities"] == len(entity_lines(make_dump(3)))


@pytest.mark.parametrize(
    "arguments, code, words",
    [
        (["release"], 2, "<SOURCE>"),
        (["release", SAMPLE, "--no-such-option"], 2, "--no-such-option"),
        (["release", SAMPLE, "--chunk-size", "large"], 2, "such as 64MB"),
        (["release", SAMPLE, "--part-size", "0"], 2, "above 0"),
        (["release", SAMPLE, "--threads", "0"], 2, "--threads"),
        (["release", SAMPLE, "--name", "../outside"], 2, "cannot name a release"),
        (["release", "absent.json"], 1, "absent.json"),
        (["promote"], 1, "wikiparq release"),
    ],
)
def test_wrong_usage_exits_with_2_and_other_errors_with_1(arguments, code, words, tmp_path):
    done = wikiparq(*arguments, expect=code, cwd=tmp_path)
    assert words in done.stderr and not done.stdout
    assert not any(path.is_file() for path in tmp_path.rglob("*"))
