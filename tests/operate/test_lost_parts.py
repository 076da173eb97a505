"""A release that has lost files is never taken for a whole one."""

import shutil

import pytest
from harness import SAMPLE, parquet_hashes, wikiparq
from operating import Store
from stores import WEEKS, Dump, folders, latest, states

FIRST, SECOND, THIRD = WEEKS[:3]


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "store", THIRD)
    for week in (FIRST, SECOND, THIRD):
        Dump(week).release(store.named(week))
    return store


def lose_a_part(release):
    next(release.published.rglob("*.parquet")).unlink()


def test_prune_keeps_a_sound_release_when_the_newest_has_lost_a_part(store):
    lose_a_part(store)
    assert states(store)[THIRD] == "damaged"
    wikiparq("prune", "--keep", 1, "--yes", "--store", store.root)
    assert folders(store) == {SECOND, THIRD}
    store.named(SECOND)("verify")


@pytest.mark.parametrize("has_work", [True, False])
def test_it_is_neither_reported_as_released_nor_promoted(store, has_work):
    old = store.named(FIRST)
    lose_a_part(old)
    if not has_work:
        shutil.rmtree(old.work)
    for refused in (Dump(FIRST).release(old, expect=1), old("promote", expect=1)):
        assert "--restart" in refused.stderr and "resume" not in refused.stderr
    old("resume", expect=1)
    assert latest(store) == THIRD
    Dump(FIRST).release(old, "--restart")
    old("verify")


def test_a_release_that_was_removed_by_hand_is_made_again(store):
    before = parquet_hashes(store.published)
    shutil.rmtree(store.published)
    assert "wikiparq promote" in wikiparq("get", "Q1", "--store", store.root, expect=1).stderr
    Dump(THIRD).release(store)
    assert parquet_hashes(store.published) == before


def test_a_latest_without_entities_gives_way_and_can_be_deleted(tmp_path):
    store = Store(tmp_path / "store")
    store("release", SAMPLE, "--claim", "P31:Q55555")
    store("delete", "r/", "--yes")
    store("release", SAMPLE, "--claim", "P31:Q55555")
    store.named("humans")("release", SAMPLE, "--claim", "P31:Q5")
    assert latest(store) == "humans"


def test_download_refuses_a_folder_inside_a_release(store):
    assert "inside the release" in store("download", store.published / "main/copy", expect=1).stderr
    store("verify")
