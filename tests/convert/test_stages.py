"""`partition`, `group`, `finalise` and `promote`, one at a time."""

import json
import random
import shutil
from itertools import pairwise

import pyarrow.parquet as pq
import pytest
from harness import QUIRKS, assert_matches_model, model, parquet_hashes, published_rows, tool, wikiparq
from operating import SETS, TABLES, Store, flip_bit, stamps
from small_dumps import item, noisy_items
from small_world import world, write_dump

SIZES = ("--chunk-size", "50kB", "--part-size", "15kB")
FROM_CHUNKS = [table for table in TABLES if table != "claims_labels"]


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    return write_dump(tmp_path_factory.mktemp("dump") / "dump.json", world())


@pytest.fixture(scope="module")
def expected(dump, tmp_path_factory):
    """The hashes of what `release` makes in one go."""
    store = Store(tmp_path_factory.mktemp("whole"))
    store("release", dump, *SIZES)
    assert_matches_model(dump, store.published)
    return parquet_hashes(store.published)


@pytest.fixture(scope="module")
def partitioned(dump, tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("partitioned"))
    store("partition", dump, *SIZES)
    return store


@pytest.fixture
def store(partitioned, tmp_path):
    """A partitioned store that the test may change."""
    return partitioned.copy(tmp_path / "store")


def span(*records):
    """When the first of some ledger records' tasks began and the last ended: fields 4 and 5 of their protobuf."""

    def varint(stream):
        byte = next(stream)
        return byte if byte < 0x80 else byte - 0x80 + (varint(stream) << 7)

    times = []
    for record in records:
        stream, fields = iter(record.read_bytes()), {}
        while 5 not in fields:
            number, wire_type = divmod(varint(stream), 8)
            value = varint(stream)
            fields[number] = [next(stream) for _ in range(value)] if wire_type == 2 else value
        times += fields[4], fields[5]
    return min(times), max(times)


def assert_in_order(state, *stages):
    """Each stage is some patterns of records' names. None of its tasks began before the last stage's had ended."""
    spans = [(stage, span(*(path for pattern in stage for path in state.glob(pattern)))) for stage in stages]
    for (earlier, (_, ended)), (later, (began, _)) in pairwise(spans):
        assert ended <= began, f"{later} began before {earlier} had ended"


def test_partition_completes_every_chunk_and_publishes_nothing(partitioned):
    chunks = partitioned.status()["chunks"]
    assert chunks["done"] == chunks["total"] > 3
    assert not partitioned.published.exists()


@pytest.mark.parametrize("set_name", SETS)
@pytest.mark.parametrize("table", FROM_CHUNKS)
def test_each_key_and_chunk_has_a_file_that_its_sidecar_describes(partitioned, dump, set_name, table):
    work, key_column = partitioned.work / set_name, model.KEY_COLUMN[table]
    listed, total = set(), 0
    for chunk in range(partitioned.status()["chunks"]["total"]):
        for row in pq.read_table(work / f"audit/{table}/chunk_{chunk}.parquet").to_pylist():
            key, path = row[key_column or "partition"], partitioned.root / row["path"]
            assert path == work / f"results/{table}/{key}/chunk_{chunk}.parquet"
            rows = pq.ParquetFile(path).read()
            ids = rows["id"].to_pylist()
            assert (row["num_rows"], row["min_id"], row["max_id"]) == (len(ids), min(ids), max(ids))
            assert row["file_size"] == path.stat().st_size
            assert set(rows[key_column].to_pylist() if key_column else ["all"]) == {key}
            listed.add(path)
            total += len(ids)
    assert listed == set(work.glob(f"results/{table}/*/*"))
    members = [entity for entity in model.entities(dump) if model.set_of(entity) == set_name]
    assert total == len(list(model.table_rows(table, members, {})))


def test_refs_sidecars_name_all_that_the_claims_do(partitioned, dump):
    found = {ref for path in partitioned.work.glob("*/claims_refs/*") for ref in pq.read_table(path)["id"].to_pylist()}
    claims = (claim for entity in model.entities(dump) for claim in model.claims(entity))
    assert found == {named for claim in claims for _, _, named in model.refs(claim)}


@pytest.mark.parametrize(
    "stages", [("finalise", "promote"), ("group", "finalise", "promote"), ("resume",)], ids="-".join
)
def test_stages_give_the_bytes_of_release(store, expected, stages):
    for stage in stages:
        store(stage)
    assert parquet_hashes(store.published) == expected
    store("verify")


def test_audit_sidecars_and_the_ledger_are_all_that_stays(store):
    audit = stamps(store.work, "audit/*/*")
    store("group")
    store.finish()
    assert audit and {path: stamp for path, stamp in stamps(store.work).items() if "state/" not in path} == audit


def test_groups_depend_on_neither_threads_nor_restarts(store, tmp_path):
    def groups(of):
        return {str(path.relative_to(of.work)): path.read_bytes() for path in of.work.rglob("group_*.runs")}

    other = store.copy(tmp_path / "other")
    store("group", "--threads", 1)
    other("group", "--threads", 4)
    for record in ("arrange-0", "group-1"):
        (other.work / "state" / record).unlink()
    other("group")
    status = store.status()
    assert 1 < status["groups"]["done"] == status["groups"]["total"] < status["chunks"]["total"]
    assert groups(store) and groups(store) == groups(other)


@pytest.mark.parametrize("stage", ["group", "finalise"])
def test_later_stages_name_the_chunks_that_are_not_complete(store, dump, expected, stage):
    for chunk in (1, 3):
        (store.work / f"state/partition-{chunk}").unlink()
    refusal = store(stage, expect=1).stderr
    assert "chunk 1" in refusal and "chunk 3" in refusal and "chunk 2" not in refusal
    assert not store.published.exists()
    store("partition", dump, *SIZES)
    store.finish()
    assert parquet_hashes(store.published) == expected


def test_finalise_names_a_group_that_is_unfinished(store, expected):
    store("group")
    (store.work / "state/group-1").unlink()
    assert "group 1" in store("finalise", expect=1).stderr
    store("group")
    store.finish()
    assert parquet_hashes(store.published) == expected


def test_main_scholar_main_completes_a_release(store, expected):
    def finalised():
        return [name for name in SETS if (store.work / name / "state/finalise.done").exists()]

    assert "waiting" in store("finalise", "--set", "main").stdout
    assert finalised() == []
    assert {path.name for path in store.published.glob("main/*")} == set(FROM_CHUNKS)
    assert not (store.published / "scholar").exists()
    assert not stamps(store.work / "main/results/claims") and stamps(store.work / "scholar/results/claims")
    assert "main, scholar" in store("promote", expect=1).stderr.replace(" and ", ", ")

    store("finalise", "--set", "scholar")
    assert finalised() == ["scholar"]
    assert "finalise.done for main" in store("promote", expect=1).stderr
    assert not (store.root / "latest.json").exists()

    parts = stamps(store.published, "*.parquet")
    store("finalise", "--set", "main")
    assert finalised() == ["main", "scholar"]
    assert parts.items() < stamps(store.published, "*.parquet").items()
    store("promote")
    assert parquet_hashes(store.published) == expected
    assert json.loads((store.root / "latest.json").read_text())["name"] == store.name


def test_a_rerun_of_any_stage_writes_nothing(store, dump):
    for stage in (("partition", dump, *SIZES), ("group",), ("finalise", "--set", "main"), ("finalise",)):
        store(*stage)
        before = stamps(store.root)
        store(*stage)
        assert stamps(store.root) == before, stage


def test_finalise_does_claims_first(store):
    store("finalise", "--threads", 4)
    others = [f"{table}-{step}-*" for table in FROM_CHUNKS if table != "claims" for step in ("sort", "seal")]
    for name in SETS:
        state = store.work / name / "state"
        stages = ["claims-s*"], ["refs-*"], others, ["claims_labels-[pds]*"], ["*-figures-*"], ["finalise.done"]
        assert_in_order(state, *stages)
        assert_in_order(store.work, ["*/state/labels-s*"], [f"{name}/state/claims_labels-*"])
        cards = [card.stat().st_mtime_ns for card in store.published.glob(f"{name}/*/README.md")]
        assert len(cards) == len(TABLES) and max(cards) <= (state / "finalise.done").stat().st_mtime_ns


def test_without_a_release_all_tables_are_compacted_and_then_sorted(tmp_path):
    tool("make-processed", QUIRKS, tmp_path / "tables", "--chunk", 4, "--no-release")
    store = Store(tmp_path / "store")
    store("partition", tmp_path / "tables")
    assert "no set scholar" in store("finalise", "--set", "scholar", expect=1).stderr
    store("finalise", "--threads", 4)
    order = ("labels", "descriptions", "aliases", "links", "claims", "claims_labels")
    stages = [[f"{table}-{step}-*"] for step in ("survey", "sort") for table in order]
    assert_in_order(store.work / "main/state", *stages, ["*-figures-*"], ["finalise.done"])
    store("promote")


@pytest.mark.parametrize("deleted", [False, True], ids=["sidecars", "sorted-claims"])
def test_refs_come_from_the_sorted_claims_only_if_a_sidecar_is_missing(store, expected, deleted):
    if deleted:
        (store.work / "main/claims_refs/chunk_1.parquet").unlink()
    store.finish()
    assert [name for name in SETS if list(store.work.glob(f"{name}/state/refs-derive-*"))] == ["main"] * deleted
    assert parquet_hashes(store.published) == expected


def flip_first_page(path):
    flip_bit(path, 40)


def flip_sidecar_page(path):
    column = pq.read_metadata(path).row_group(0).column(6)
    flip_bit(path, (column.dictionary_page_offset or column.data_page_offset) + column.total_compressed_size // 2)


def flip_footer(path):
    flip_bit(path, -2)


@pytest.mark.parametrize("first", ["group", "finalise"])
@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("results/claims/all/chunk_1.parquet", flip_first_page),
        ("results/labels/en/chunk_2.parquet", flip_first_page),
        ("results/labels/en/chunk_2.parquet", lambda path: path.unlink()),
        ("audit/labels/chunk_1.parquet", flip_sidecar_page),
        ("audit/claims/chunk_2.parquet", flip_footer),
        ("audit/claims/chunk_2.parquet", lambda path: path.unlink()),
        ("claims_refs/chunk_1.parquet", flip_first_page),
    ],
    ids=["claims", "labels", "labels-gone", "sidecar", "sidecar-footer", "sidecar-gone", "refs"],
)
def test_a_damaged_file_is_named_and_made_again(store, expected, file, damage, first):
    damage(store.work / "main" / file)
    assert file in store(first).stderr + store("resume").stderr
    assert parquet_hashes(store.published) == expected


def test_a_file_with_other_rows_than_its_sidecar_lists_is_never_merged(store, expected):
    files = store.work / "main/results/labels/en"
    shutil.copy(files / "chunk_0.parquet", files / "chunk_1.parquet")
    assert "en/chunk_1.parquet" in store("group").stderr
    store.finish()
    assert parquet_hashes(store.published) == expected


def test_promote_refuses_a_part_that_has_gone(store):
    store("finalise")
    part = next(store.published.glob("main/labels/en/*"))
    part.unlink()
    assert part.name in store("promote", expect=1).stderr
    assert not (store.published / "manifest.json").exists()


def test_stages_find_the_only_unfinished_release(store, expected):
    store.named("done")("release", QUIRKS)
    for stage in ("group", "finalise", "promote"):
        wikiparq(stage, "--store", store.root)
    assert parquet_hashes(store.published) == expected


def test_stages_do_not_choose_among_unfinished_releases(store):
    store.named("other")("partition", QUIRKS)
    assert "--name" in wikiparq("finalise", "--store", store.root, expect=1).stderr


@pytest.mark.parametrize("stages", [("finalise",), ("group", "finalise")], ids="-".join)
def test_stages_keep_the_newest_revision_of_a_repeated_id(tmp_path, stages):
    revisions = [item(number % 30, f"revision {number}", lastrevid=number % 47) for number in range(90)]
    dump, store = write_dump(tmp_path / "dump.json", revisions), Store(tmp_path / "store")
    store("partition", dump, "--chunk-size", "1kB")
    for stage in (*stages, "promote"):
        store(stage)
    assert_matches_model(dump, store.published)


def test_runs_that_overlap_too_much_are_compacted_first(tmp_path):
    items = noisy_items(2000, 500)
    random.Random(1).shuffle(items)
    dump, store = write_dump(tmp_path / "dump.json", items), Store(tmp_path / "store")
    options = ("--tables", "labels", "--chunk-size", "6kB", "--part-size", "8kB")
    store("partition", dump, *options)
    store.finish()
    assert_in_order(store.work / "main/state", ["labels-survey-*"], ["labels-compact-*"], ["labels-sort-*"])
    store.named("whole")("release", dump, *options)
    assert parquet_hashes(store.published) == parquet_hashes(store.named("whole").published)
    ids = [row["id"] for row in published_rows(store.published, "main", "labels")["en"]]
    assert ids == sorted(one["id"] for one in items)


def test_more_than_ten_parts_keep_their_order(tmp_path):
    items = [item(number * 7919 % 3001, f"label {number}") for number in range(3000)]
    dump, store = write_dump(tmp_path / "dump.json", items), Store(tmp_path / "store")
    store("partition", dump, "--chunk-size", "50kB", "--part-size", "1kB")
    store.finish()
    assert len(list(store.published.glob("main/labels/en/*"))) > 10
    assert_matches_model(dump, store.published)
    store("verify")
