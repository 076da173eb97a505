"""What takes one of `prune`'s places, and what it leaves alone."""

import json
import shutil

import pytest
from harness import wikiparq
from operating import Store
from stores import WEEKS, Dump, contents, cut_short, folders, latest, save, states

FIRST, SECOND, THIRD, FOURTH, FIFTH, _ = WEEKS


@pytest.fixture(scope="module")
def three_weeks(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("weeks") / "store", THIRD)
    for week in WEEKS[:3]:
        Dump(week).release(store.named(week))
    return store


@pytest.fixture
def store(three_weeks, tmp_path):
    return three_weeks.copy(tmp_path / "store")


def pruned(store, keep):
    """The names that go."""
    before = folders(store)
    store("prune", "--keep", keep, "--yes")
    return before - folders(store)


@pytest.mark.parametrize(
    "newer",
    [Dump(FOURTH, cut=True), Dump(FOURTH, 89), Dump(None, 5), Dump(FOURTH, kind="lexeme")],
    ids=["cut", "shrunken", "undated", "lexemes"],
)
def test_what_does_not_continue_the_series_takes_none_of_its_places(store, newer):
    newer.release(store.named("odd"))
    assert pruned(store, 2) == {FIRST}
    assert pruned(store, 1) == {SECOND}
    assert latest(store) == THIRD


def test_two_shrunken_dumps_in_a_row_take_no_place(store):
    for week in (FOURTH, FIFTH):
        Dump(week, 80).release(store.named(week))
    assert pruned(store, 2) == {FIRST}


def test_cut_and_shrunken_releases_go_once_they_are_older_than_all_that_are_kept(store):
    Dump("20260106", cut=True).release(store.named("cut"))
    Dump("20260113", 50).release(store.named("shrunken"))
    assert pruned(store, 3) == set()
    assert pruned(store, 2) == {FIRST, "cut"}
    assert pruned(store, 1) == {SECOND, "shrunken"}


@pytest.mark.parametrize("original", [FIRST, THIRD])
def test_copies_and_aliases_take_no_place_and_stay(store, original):
    shutil.copytree(store.root / original, store.root / "copied")
    store.named(original)("download", store.root / "downloaded")
    store.named(original)("download", store.root / "narrowed", "--tables", "labels")
    (store.root / "alias").symlink_to(original)
    others = {name: contents(store.root / name) for name in ("copied", "downloaded", "narrowed")}
    assert pruned(store, 2) == {FIRST}
    assert pruned(store, 0) == {SECOND}
    assert {name: contents(store.root / name) for name in others} == others


@pytest.mark.parametrize("week", ["20251229", FOURTH])
def test_a_partial_download_under_its_own_name_takes_no_place_and_stays(store, tmp_path, week):
    far = Store(tmp_path / "far", week)
    Dump(week).release(far)
    far("download", store.root / week, "--tables", "labels")
    assert pruned(store, 2) == {FIRST}


def test_each_unfiltered_series_has_its_own_places(store):
    for week in (FIRST, SECOND):
        Dump(week, kind="lexeme").release(store.named(f"lexemes-{week}"))
    for name in ("first-try", "second-try"):
        Dump().release(store.named(name))
    assert pruned(store, 2) == {FIRST}
    assert pruned(store, 1) == {SECOND, f"lexemes-{FIRST}", "first-try"}


def test_a_filtered_series_is_pruned_only_while_it_has_the_latest(store):
    for week in (FIRST, SECOND):
        Dump(week, filters=("--languages", "en")).release(store.named(f"en-{week}"))
        store.named(week)("subset", "--to", f"few-{week}", "--ids", "-", input=b"Q1\n")
    assert pruned(store, 1) == {FIRST, SECOND}
    store.named(f"en-{SECOND}")("promote")
    assert pruned(store, 1) == {f"en-{FIRST}"}


def test_the_weekly_line_works_for_someone_who_only_makes_filtered_releases(tmp_path):
    store = Store(tmp_path / "store")
    env = {"WIKIPARQ_STORE": store.root}
    for week in WEEKS[:3]:
        wikiparq("release", Dump(week).write(tmp_path), "--languages", "en", env=env)
        assert wikiparq("verify", env=env).stdout.startswith(week)
        wikiparq("prune", "--keep", 2, "--yes", env=env)
    assert folders(store) == {SECOND, THIRD}


def test_a_release_that_is_much_larger_than_all_that_are_kept_stays(tmp_path):
    store = Store(tmp_path / "store")
    # No week is shrunken against the one before it.
    for week, entities in zip(WEEKS, [151, 150, 136, 123, 111, 100], strict=True):
        Dump(week, entities).release(store.named(week))
    assert latest(store) == WEEKS[-1]
    assert pruned(store, 1) == set(WEEKS[1:-1])


def test_promoting_a_small_release_by_mistake_does_not_cost_the_real_ones(store):
    Dump(FOURTH, 5).release(store.named("small"))
    store.named("small")("promote")
    assert not pruned(store, 1) & {THIRD, "small"}


@pytest.mark.parametrize("manifest", [b'{"name": "My site", "icons": []}', b"[1, 2]"])
def test_a_foreign_manifest_stops_nothing(store, manifest):
    save(store.root / "site/manifest.json", manifest)
    assert states(store) == dict.fromkeys(WEEKS[:3], "promoted")
    listing = store("list")
    assert "site" in listing.stderr and "site" not in listing.stdout
    assert pruned(store, 2) == {FIRST}
    assert contents(store.root / "site") == {"manifest.json": manifest}


@pytest.mark.parametrize(("damaged", "goes"), [(FIRST, SECOND), (SECOND, FIRST)])
def test_a_release_with_a_cut_manifest_is_listed_takes_no_place_and_stays(store, damaged, goes):
    cut_short(store.root / damaged / "manifest.json")
    before = contents(store.root / damaged)
    assert states(store) == dict.fromkeys(WEEKS[:3], "promoted") | {damaged: "damaged"}
    assert "damaged" in store("list").stdout
    assert pruned(store, 2) == set()
    assert pruned(store, 1) == {goes}
    assert contents(store.root / damaged) == before


def test_a_damaged_latest_does_not_cost_the_last_sound_release(store):
    cut_short(store.published / "manifest.json")
    assert pruned(store, 1) == {FIRST}


def test_a_release_of_a_later_format_stops_nothing_and_stays(store):
    later = store.named(FIRST)
    (later.published / "manifest.json").write_text(json.dumps(later.manifest | {"format_version": 99}))
    assert states(store).items() >= {(SECOND, "promoted"), (THIRD, "promoted")}
    assert pruned(store, 1) == {SECOND}
