"""Stores that earlier versions wrote must work in every later one.

Each `data/store-format-N.tar.gz` holds a folder `store` that was made from `quirks.json`. Its latest release is whole,
and its unfinished ones have no filters. To cover a new format, add such a file. Never make an old one again.
"""

import json
import tarfile
from pathlib import PurePosixPath

import pyarrow.parquet as pq
import pytest
from harness import QUIRKS, ROOT, assert_matches_model, assert_same_rows, model, parquet_hashes
from operating import Store, flip_bit
from small_world import assert_is_cut_from, write_dump
from views import views_of

ARCHIVES = sorted((ROOT / "tests/data").glob("store-format-*.tar.gz"))
DERIVED_VIEWS = ("truthy", "best_labels", "times", "quantities", "coordinates")
NO_CHANGES = "added: 0\nremoved: 0\nchanged: 0\n"


def releases_in(archive):
    """Whether each release is finished, by name."""
    with tarfile.open(archive) as tar:
        paths = set(map(PurePosixPath, tar.getnames()))
    begun = {path.parts[2] for path in paths if path.match("store/_work/*/state/plan")}
    finished = {path.parts[1] for path in paths if path.match("store/*/manifest.json")}
    return {name: name in finished for name in sorted(begun | finished)}


def each_release(*states):
    cases = [
        pytest.param((archive, name), id=f"{archive.name.removesuffix('.tar.gz')}-{name}")
        for archive in ARCHIVES
        for name, is_finished in releases_in(archive).items()
        if is_finished in states
    ]
    return pytest.mark.parametrize("old", cases, indirect=True)


each_finished, each_unfinished = each_release(True), each_release(False)
each_archive = pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.name.removesuffix(".tar.gz"))


def unpack(archive, folder):
    """The store, named for its latest release."""
    with tarfile.open(archive) as tar:
        # Early Python 3.11 has no filters, and later versions warn without one.
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(folder)
    return Store(folder / "store", json.loads((folder / "store/latest.json").read_text())["name"])


@pytest.fixture
def old(request, tmp_path):
    archive, name = request.param
    return unpack(archive, tmp_path).named(name)


def rows_of(release):
    """The rows in each folder of parts. Rows are compared, because a later version may encode them otherwise."""
    rows = {}
    for part in sorted(release.rglob("*.parquet")):
        folder = str(part.parent.relative_to(release))
        rows.setdefault(folder, []).extend(pq.ParquetFile(part).read(use_threads=False).to_pylist())
    return rows


def ids_of(store):
    return [row["id"] for folder, rows in rows_of(store.published).items() if "/entities/" in folder for row in rows]


def subset(store, name, ids):
    store("subset", "--to", name, "--ids", "-", input="\n".join(ids).encode())
    return store.named(name)


def is_subset(store):
    filters = store.manifest["options"]["filters"]
    return bool(filters["ids"] or filters["instance_of"])


def kept_keys(store):
    filters = store.manifest["options"]["filters"]
    return {key: filters[key] for key in ("languages", "sites", "properties", "tables") if filters[key]}


def made_today(old):
    """The same release as this version makes it, in the same store."""
    flags = [f"--{key}={','.join(values)}" for key, values in kept_keys(old).items()]
    flags += [f"--claim={claim}" for claim in old.manifest["options"]["filters"]["claims"]]
    today = old.named("today")
    today("release", QUIRKS, *flags)
    return subset(today, "today-subset", ids_of(old)) if is_subset(old) else today


def files_of(store):
    return {path: path.read_bytes() for path in store.root.rglob("*") if path.is_file()}


def assert_only_gone(store, before, names):
    folders = [folder for name in names for folder in (store.named(name).published, store.named(name).work)]
    assert [folder for folder in folders if folder.exists()] == []
    kept = {path: content for path, content in before.items() if not any(map(path.is_relative_to, folders))}
    assert files_of(store) == kept


def assert_tables_have_every_row(sql, manifest):
    for table in (*model.KEY_COLUMN, "unmapped"):
        rows = sum(file["rows"] for file in manifest["files"] if file["table"] == table)
        assert len(sql(f"FROM {table}")) == rows, table


def test_there_are_stores_with_releases_of_both_kinds():
    """Otherwise the tests below would be skipped in silence."""
    assert ARCHIVES
    assert all(set(releases_in(archive).values()) == {True, False} for archive in ARCHIVES)


@each_archive
def test_list_shows_every_release(archive, tmp_path):
    store = unpack(archive, tmp_path)
    entries = json.loads(store("list", "--json").stdout)
    states = {name: "promoted" if is_finished else "unfinished" for name, is_finished in releases_in(archive).items()}
    assert {entry["name"]: entry["state"] for entry in entries} == states
    assert [entry["name"] for entry in entries if entry["latest"]] == [store.name]
    assert {name: store.named(name).status()["state"] for name in states} == states


@each_finished
def test_verify_tells_sound_from_damaged(old):
    old("verify")
    path = old.manifest["files"][0]["path"]
    flip_bit(old.published / path)
    outcome = old("verify", expect=1)
    assert path in outcome.stdout + outcome.stderr


@each_finished
def test_get_shows_what_it_shows_of_a_fresh_release(old):
    ids, today = ids_of(old), made_today(old)
    printed = old("get", "--json", *ids).stdout
    assert [json.loads(line)["id"] for line in printed.splitlines()] == ids
    assert printed == today("get", "--json", *ids).stdout
    assert old("get", *ids).stdout == today("get", *ids).stdout


@each_finished
def test_download_makes_a_sound_copy(old, tmp_path):
    copy = Store(tmp_path / "copies", old.name)
    old("download", copy.published)
    assert parquet_hashes(copy.published) == parquet_hashes(old.published)
    copy("verify")
    assert_tables_have_every_row(views_of(copy.published), old.manifest)


@each_finished
def test_diff_finds_no_change_from_a_fresh_release(old):
    today = made_today(old)
    assert old("diff", old.name, today.name).stdout == NO_CHANGES
    assert old("diff", today.name, old.name).stdout == NO_CHANGES


@each_archive
def test_diff_finds_the_changes_in_a_later_dump(archive, tmp_path):
    old, out = unpack(archive, tmp_path), tmp_path / "changes.parquet"
    entities = {one["id"]: one for one in model.entities(QUIRKS)}
    entities["Q11"] = entities.pop("Q10") | {"id": "Q11"}
    entities["Q35852"]["labels"]["en"]["value"] = "ha"
    old.named("later")("release", write_dump(tmp_path / "later.json", entities.values()))
    old("diff", old.name, "later", "--out", out)
    assert [tuple(row.values()) for row in pq.read_table(out).to_pylist()] == [
        ("Q10", "removed", ["entities"]),
        ("Q11", "added", ["entities"]),
        ("Q35852", "changed", ["labels"]),
    ]


@each_finished
def test_a_subset_has_the_rows_of_its_entities(old):
    ids = ids_of(old)[::-2]
    part = subset(old, "part", ids)
    part("verify")
    assert_is_cut_from(QUIRKS, part.published, lambda one: one["id"] in ids, **kept_keys(old))


@each_finished
def test_the_stored_views_work(old):
    sql = views_of(old.published)
    assert_tables_have_every_row(sql, old.manifest)
    for view in DERIVED_VIEWS:
        sql(f"FROM {view}")


@each_finished
def test_finalise_brings_the_views_up_to_date_and_keeps_the_data(old):
    manifest, hashes, today = old.manifest, parquet_hashes(old.published), made_today(old)
    old("finalise")
    assert (old.manifest, parquet_hashes(old.published)) == (manifest, hashes)
    old("verify")
    sql, fresh = views_of(old.published), views_of(today.published)
    assert_tables_have_every_row(sql, manifest)
    # The first format's macro has no `any_language`, so this fails unless the file was rewritten.
    for view in (*DERIVED_VIEWS, "best_labels_in('de', any_language := false)"):
        assert sql(f"FROM {view} ORDER BY ALL") == fresh(f"FROM {view} ORDER BY ALL"), view


@each_release(True, False)
def test_delete_removes_all_of_a_release_and_nothing_else(old):
    # The latest release cannot be deleted.
    old.named("today")("release", QUIRKS)
    before = files_of(old)
    old("delete", old.name, "--yes")
    assert_only_gone(old, before, [old.name])


@each_finished
def test_prune_removes_all_of_a_release_that_a_fresh_one_replaces(old):
    # A filtered series is pruned only while it has the latest, and a subset never is.
    made_today(old)("promote")
    before, stays = files_of(old), is_subset(old)
    printed = old("prune", "--keep", 1, "--yes").stdout
    gone = [line.removeprefix("Deleted ") for line in printed.splitlines() if line.startswith("Deleted ")]
    assert (old.name not in gone) == stays
    assert_only_gone(old, before, gone)


@each_unfinished
@pytest.mark.parametrize(
    "commands",
    [[["resume"]], [["release", QUIRKS]], [["finalise"], ["promote"]]],
    ids=["resume", "release", "stages"],
)
def test_an_unfinished_release_finishes_with_the_rows_of_a_fresh_one(old, commands, tmp_path):
    done = {path: path.read_bytes() for path in old.work.glob("state/partition-*")}
    for command in commands:
        old(*command)
    assert done and done == {path: path.read_bytes() for path in done}, "the stored chunks were not used"
    old("verify")
    fresh = Store(tmp_path / "fresh")
    fresh("release", QUIRKS)
    assert_same_rows(old.name, rows_of(old.published), rows_of(fresh.published))
    assert old.manifest["counts"] == fresh.manifest["counts"]
    assert_matches_model(QUIRKS, old.published)
    assert_tables_have_every_row(views_of(old.published), old.manifest)
