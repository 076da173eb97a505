"""wikiparq removes and replaces only what it wrote, and says what it left."""

import shutil

import pytest
from harness import parquet_hashes, wikiparq
from operating import Store, flip_bit
from stores import ENGLISH, WEEKS, Dump, contents, folders, latest, save, states

OLD, NEW = WEEKS[:2]
FILES = [
    "{}/notes.txt",
    "{}/README.md",
    "{}/analysis/part-0-of-1.parquet",
    "{}/main/labels/notes.txt",
    "{}/main/labels/en/mine.parquet",
    "{}/main/labels/en/part-0-of-1.parquet.bak",
    "_work/{}/notes.txt",
    "_work/{}/state/notes.txt",
    "_work/{}/source/dump.json",
    "_work/{}/tmp/notes.txt",
    "_work/{}/main/scratch/notes.txt",
    "_work/{}/main/results/labels/en/mine.parquet",
]
FOLDER_LINKS = ["{}/elsewhere", "{}/main/labels/fr", "_work/{}/elsewhere", "_work/{}/main/results/labels/fr"]
FILE_LINKS = ["{}/main/labels/it/part-0-of-1.parquet", "_work/{}/main/audit/labels/chunk_9.parquet"]
REMOVALS = {"delete": ("delete", OLD, "--yes"), "prune": ("prune", "--keep", 1, "--yes")}


@pytest.fixture(scope="module")
def two_weeks(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("weeks") / "store", NEW)
    for week in (OLD, NEW):
        Dump(week).release(store.named(week))
    return store


@pytest.fixture
def store(two_weeks, tmp_path):
    return two_weeks.copy(tmp_path / "store")


@pytest.fixture
def elsewhere(tmp_path):
    """A folder outside the store, with files that are named like wikiparq's."""
    for name in ("thesis.txt", "part-0-of-1.parquet", "chunk_0.parquet"):
        save(tmp_path / "elsewhere" / name)
    return tmp_path / "elsewhere"


def move_in(store, elsewhere):
    """Puts a user's files and links all over a release and its work, and returns them."""
    before = contents(store.root)
    for path in FILES:
        save(store.root / path.format(store.name))
    for paths, target in ((FOLDER_LINKS, elsewhere), (FILE_LINKS, elsewhere / "thesis.txt")):
        for link in (store.root / path.format(store.name) for path in paths):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(target)
    return dict(contents(store.root).items() - before.items())


def what_was_left(output):
    assert "Left " in output
    return output[output.index("Left ") :]


@pytest.mark.parametrize("command", REMOVALS.values(), ids=REMOVALS)
def test_removal_leaves_exactly_the_users_files_and_links(store, elsewhere, command):
    mine, outside = move_in(store.named(OLD), elsewhere), contents(elsewhere)
    unlisted = f"{OLD}/main/labels/en/part-1-of-2.parquet"
    mine[unlisted] = save(store.root / unlisted).read_bytes()
    said = store(*command).stdout
    assert {path: content for path, content in contents(store.root).items() if OLD in path} == mine
    assert contents(elsewhere) == outside
    assert OLD in what_was_left(said)
    assert states(store) == {NEW: "promoted"}


@pytest.mark.parametrize("command", REMOVALS.values(), ids=REMOVALS)
def test_removal_names_what_it_left(store, elsewhere, command):
    save(store.named(OLD).work / "notes.txt")
    (store.named(OLD).published / "shortcut").symlink_to(elsewhere)
    left = what_was_left(store(*command).stdout)
    assert f"_work/{OLD}/notes.txt" in left and f"{OLD}/shortcut" in left


def test_removal_of_an_untouched_release_leaves_nothing(store):
    assert "Left" not in store(*REMOVALS["delete"]).stdout
    assert not store.named(OLD).published.exists() and not store.named(OLD).work.exists()


@pytest.mark.parametrize("moved", [f"{OLD}/main", f"{OLD}/main/labels/en", f"_work/{OLD}"])
def test_delete_does_not_follow_a_folder_that_was_moved_to_another_disk(store, tmp_path, moved):
    disk = (store.root / moved).rename(tmp_path / "disk")
    (store.root / moved).symlink_to(disk)
    before = contents(disk)
    assert moved in what_was_left(store(*REMOVALS["delete"]).stdout)
    assert contents(disk) == before and (store.root / moved).is_symlink()


def test_delete_of_an_unfinished_release_leaves_exactly_the_users_files(store, elsewhere):
    begun = store.named("begun")
    Dump().release(begun, command="partition")
    begun("finalise", "--set", "main")
    mine, outside = move_in(begun, elsewhere), contents(elsewhere)
    assert "begun" in what_was_left(store("delete", "begun", "--yes").stdout)
    assert {path: content for path, content in contents(store.root).items() if "begun" in path} == mine
    assert contents(elsewhere) == outside


@pytest.mark.parametrize("flags", [[], ["--restart"]], ids=["promotion", "restart"])
def test_a_release_leaves_the_users_files_and_links(store, elsewhere, flags):
    begun = store.named("begun")
    Dump().release(begun, command="partition")
    mine, outside = move_in(begun, elsewhere), contents(elsewhere)
    said = Dump(entities=7 if flags else 100).release(begun, *flags).stderr
    assert mine.items() <= contents(store.root).items()
    assert contents(elsewhere) == outside
    assert "begun" in what_was_left(said)
    assert begun.manifest["counts"]["entities"] == (7 if flags else 100)
    assert not list(begun.work.glob("main/results/*/en/chunk_*"))


@pytest.mark.parametrize("place", ["r", "_work/r", "_work/r/source"])
def test_a_source_inside_the_store_outlives_its_release(store, place):
    own = store.named("r")
    Dump().release(own, command="partition")
    (store.root / place).mkdir(parents=True, exist_ok=True)
    source = Dump(entities=3).write(store.root / place)
    text = source.read_bytes()
    own("release", source, "--restart")
    assert source.name in what_was_left(own("delete", "r", "--yes").stdout)
    assert source.read_bytes() == text


def test_restart_does_not_take_another_programs_manifest_for_a_damaged_one(store):
    save(store.root / "site/manifest.json", b'{"name": "My site", "icons": []}')
    before = contents(store.root)
    for flags in ([], ["--restart"]):
        Dump().release(store.named("site"), *flags, expect=1)
    store("delete", "site", "--yes", expect=1)
    assert contents(store.root) == before


@pytest.mark.parametrize("target", [OLD, NEW])
def test_an_alias_is_not_a_release(store, target):
    alias = store.named("current")
    alias.published.symlink_to(target)
    before = contents(store.root)
    assert "link" in alias("delete", "current", "--yes", expect=1).stderr
    assert "link" in alias("promote", expect=1).stderr
    Dump().release(alias, "--restart", expect=1)
    assert contents(store.root) == before
    assert list(states(store)) == [OLD, NEW] and "current" in store("list").stderr


def test_an_alias_can_be_read(store):
    store.named("current").published.symlink_to(OLD)
    assert f"number 1 of {OLD}" in store.named("current")("get", "Q1").stdout


def test_a_link_to_a_release_in_another_store_is_not_pruned(store, tmp_path):
    archived = store.named(OLD).published.rename(tmp_path / "archived")
    store.named(OLD).published.symlink_to(archived)
    before = contents(archived)
    store(*REMOVALS["prune"])
    store(*REMOVALS["delete"], expect=1)
    assert contents(archived) == before and folders(store) == {OLD, NEW}


def test_a_store_that_is_reached_through_a_link_is_pruned(store, tmp_path):
    (tmp_path / "link").symlink_to(store.root)
    wikiparq(*REMOVALS["prune"], "--store", tmp_path / "link")
    assert folders(store) == {NEW} and latest(store) == NEW


@pytest.mark.parametrize("path", ["views.sql", "manifest.json", "main/labels/README.md", ENGLISH])
def test_download_does_not_replace_a_file_that_it_did_not_write(two_weeks, tmp_path, path):
    save(tmp_path / path)
    before = contents(tmp_path)
    assert path in two_weeks("download", tmp_path, expect=1).stderr
    assert contents(tmp_path) == before


def test_download_does_not_replace_a_link(two_weeks, tmp_path, elsewhere):
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy/views.sql").symlink_to(elsewhere / "thesis.txt")
    before = contents(tmp_path)
    assert "views.sql" in two_weeks("download", tmp_path / "copy", expect=1).stderr
    assert contents(tmp_path) == before


def test_download_shares_a_folder_with_other_files(two_weeks, tmp_path):
    for path in ("README.md", "main/notes.txt"):
        save(tmp_path / path)
    mine = contents(tmp_path)
    two_weeks("download", tmp_path, "--tables", "labels")
    two_weeks("download", tmp_path)
    assert mine.items() <= contents(tmp_path).items()
    assert parquet_hashes(tmp_path) == parquet_hashes(two_weeks.published)


def test_an_unfinished_download_is_finished_only_by_its_own_release(store, tmp_path):
    old, copy = store.named(OLD), tmp_path / "copy"
    part = old.published / ENGLISH
    flip_bit(part)
    old("download", copy, "--tables", "labels", expect=1)
    before = contents(copy)
    assert before and "manifest.json" not in before

    for flags in ([], ["--tables", "entities"]):
        assert OLD in store("download", copy, *flags, expect=1).stderr
    assert contents(copy) == before
    flip_bit(part)
    old("download", copy)
    assert parquet_hashes(copy) == parquet_hashes(old.published)


def test_download_does_not_go_into_a_stores_own_release(store, tmp_path):
    twin = store.copy(tmp_path / "twin")
    Dump().release(store.named("begun"), command="partition")
    before = contents(store.root)
    for source, name in ((store, NEW), (twin, NEW), (store, OLD), (store, "begun")):
        source("download", store.root / name, "--tables", "labels", expect=1)
    assert contents(store.root) == before


def test_delete_of_a_copy_leaves_the_original(store):
    before = contents(store.root)
    shutil.copytree(store.published, store.root / "backup")
    store("delete", "backup", "--yes")
    assert contents(store.root) == before


def test_diff_replaces_only_a_file_that_diff_wrote(store, tmp_path):
    out = tmp_path / "out/changes.parquet"
    out.parent.mkdir()
    for _ in range(2):
        store("diff", OLD, OLD, "--out", out)
    for mine in (b"notes", (store.named(OLD).published / ENGLISH).read_bytes()):
        out.write_bytes(mine)
        assert "did not write it" in store("diff", OLD, OLD, "--out", out, expect=1).stderr
        assert contents(out.parent) == {out.name: mine}


@pytest.mark.parametrize("text", ["views.sql", "main/labels/README.md"])
@pytest.mark.parametrize("edit", [lambda text: text + "mine", lambda text: "mine" + text, lambda _: "mine"])
def test_an_edited_card_or_views_is_neither_replaced_nor_removed(store, tmp_path, text, edit):
    old, copy = store.named(OLD), tmp_path / "copy"
    old("download", copy)
    mine = edit((copy / text).read_text())
    (copy / text).write_text(mine)
    assert text in old("download", copy, expect=1).stderr
    (old.published / text).write_text(mine)
    assert "has been edited" in old("finalise").stderr
    assert text in what_was_left(old("delete", OLD, "--yes").stdout)
    assert (copy / text).read_text() == mine and contents(old.published) == {text: mine.encode()}
