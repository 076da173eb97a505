"""Which release is the latest, and the way out when it is damaged."""

import functools
from dataclasses import replace

import pytest
from harness import parquet_hashes, wikiparq
from operating import Store, flip_bit
from small_dumps import item, official, pointing
from small_world import write_dump
from stores import ENGLISH, WEEKS, Dump, contents, cut_short, folders, latest, paste, states

BEFORE, NOW, NEXT = WEEKS[:3]
IN_ENGLISH = ("--languages", "en")
WHOLE, UNDATED, CUT = Dump(NOW), Dump(), Dump(NOW, cut=True)
LEXEMES, FILTERED = Dump(NOW, kind="lexeme"), Dump(NOW, filters=IN_ENGLISH)

TAKE_OVER = {
    "next week's": (WHOLE, Dump(NEXT)),
    "the same week's": (WHOLE, Dump(NOW)),
    "nine tenths": (WHOLE, Dump(NEXT, 90)),
    "older, after a trial": (WHOLE, Dump(BEFORE, 1001)),
    "undated, after a trial": (WHOLE, Dump(None, 1001)),
    "dated after undated": (UNDATED, Dump(BEFORE)),
    "smaller after undated": (UNDATED, Dump(None, 20)),
    "cut after cut": (CUT, Dump(NEXT, cut=True)),
    "closed after cut": (CUT, Dump(NEXT)),
    "lexemes after lexemes": (LEXEMES, replace(LEXEMES, date=NEXT)),
    "few old items after lexemes": (LEXEMES, Dump(BEFORE, 20)),
    "the same filters": (FILTERED, replace(FILTERED, date=NEXT)),
    "no filters after filters": (FILTERED, Dump(NEXT)),
}
# With a word of the reason.
STAY_BEHIND = {
    "older": (WHOLE, Dump(BEFORE), "older"),
    "older and ten times the size": (WHOLE, Dump(BEFORE, 1000), "older"),
    "undated": (WHOLE, Dump(), "date"),
    "shrunken": (WHOLE, Dump(NEXT, 89), "under 90% of the 100"),
    "cut": (WHOLE, Dump(NEXT, cut=True), "cut"),
    "cut after undated": (UNDATED, Dump(cut=True), "cut"),
    "lexemes": (WHOLE, Dump(NEXT, 1001, "lexeme"), "lexeme"),
    "mediainfo": (WHOLE, Dump(NEXT, kind="mediainfo"), "mediainfo"),
    "mediainfo after lexemes": (LEXEMES, Dump(NEXT, kind="mediainfo"), "mediainfo"),
    "filters": (WHOLE, replace(FILTERED, date=NEXT), "filter"),
    "other filters": (FILTERED, Dump(NEXT, filters=("--languages", "de")), "filter"),
}
DAMAGE = {
    "cut manifest": lambda release: cut_short(release / "manifest.json"),
    "empty manifest": lambda release: (release / "manifest.json").write_bytes(b""),
    "missing part": lambda release: (release / ENGLISH).unlink(),
    "changed part": lambda release: flip_bit(release / ENGLISH),
}


@pytest.fixture(scope="module")
def holding(tmp_path_factory):
    """holding(dump) is a store with just that, as the release `first`."""

    @functools.cache
    def make(dump):
        store = Store(tmp_path_factory.mktemp("first") / "store", "first")
        dump.release(store)
        return store

    return make


@pytest.fixture(scope="module")
def three_weeks(tmp_path_factory):
    """With a newer release of another series. The order of promotion is not that of the dates."""
    store = Store(tmp_path_factory.mktemp("weeks") / "store", NEXT)
    for week in (NEXT, NOW, BEFORE):
        Dump(week).release(store.named(week))
    Dump(WEEKS[-1], kind="lexeme").release(store.named("lexemes"))
    return store


@pytest.mark.parametrize("dump", [WHOLE, UNDATED, CUT, LEXEMES, FILTERED], ids="whole undated cut lexemes en".split())
def test_a_store_without_a_latest_takes_any_release(holding, dump):
    assert latest(holding(dump)) == "first"


@pytest.mark.parametrize(("first", "second"), TAKE_OVER.values(), ids=TAKE_OVER)
def test_a_release_that_continues_or_outranks_the_latest_takes_its_place(holding, tmp_path, first, second):
    store = holding(first).copy(tmp_path / "store").named("second")
    assert "not the latest" not in second.release(store).stdout
    assert latest(store) == "second"


@pytest.mark.parametrize(("first", "second", "reason"), STAY_BEHIND.values(), ids=STAY_BEHIND)
def test_any_other_says_why_not_and_how_to_promote_it(holding, tmp_path, first, second, reason):
    store = holding(first).copy(tmp_path / "a 'store'").named("second")
    summary = second.release(store).stdout
    assert latest(store) == "first"
    (line,) = [line for line in summary.splitlines() if "not the latest" in line]
    assert reason in line.replace(str(tmp_path), "")
    paste(summary, "promote")
    assert latest(store) == "second"


def test_the_head_of_a_dump_from_a_pipe_is_not_the_latest(holding, tmp_path):
    store = holding(WHOLE).copy(tmp_path / "store").named("head")
    head = b"".join(official(map(item, range(1, 200))).splitlines(keepends=True)[:100])
    assert "not the latest" in store("release", "-", input=head).stdout
    assert latest(store) == "first"


def test_the_stages_follow_the_same_rule(holding, tmp_path):
    store = holding(WHOLE).copy(tmp_path / "store").named("second")
    Dump(NEXT, 50).release(store, command="partition")
    store("finalise")
    assert "not the latest" in store("promote").stdout
    assert latest(store) == "first"


def test_a_release_that_keeps_few_entities_of_a_whole_dump_is_no_trial(tmp_path):
    store, entities = Store(tmp_path / "store"), [item(1, claims=pointing(P31="Q5")), *map(item, range(2, 100))]
    store.named("humans")("release", write_dump(tmp_path / f"dump-{NOW}.json", entities), "--claim", "P31:Q5")
    Dump(BEFORE).release(store)
    assert latest(store) == "humans"


def test_a_subset_does_not_become_the_latest_even_of_a_store_without_one(holding, tmp_path):
    store = holding(WHOLE).copy(tmp_path / "store")
    (store.root / "latest.json").unlink()
    store("subset", "--to", "few", "--ids", "-", input=b"Q1\n")
    assert states(store)["few"] == "promoted" and latest(store) is None


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_latest_can_be_made_again(three_weeks, tmp_path, damage):
    store = three_weeks.copy(tmp_path / "store")
    damage(store.published)
    store("verify", expect=1)
    Dump(NEXT).release(store, "--restart")
    assert parquet_hashes(store.published) == parquet_hashes(three_weeks.published)
    assert wikiparq("verify", "--store", store.root).stdout.startswith(NEXT)


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_latest_can_be_deleted_and_the_newest_of_its_series_follows(three_weeks, tmp_path, damage):
    store = three_weeks.copy(tmp_path / "store")
    damage(store.published)
    store("delete", NEXT, "--yes")
    assert folders(store) == {BEFORE, NOW, "lexemes"} and not store.work.exists()
    assert latest(store) == NOW


def test_deleting_the_only_release_of_its_series_leaves_no_latest(holding, tmp_path):
    store = holding(WHOLE).copy(tmp_path / "store")
    LEXEMES.release(store.named("lexemes"))
    DAMAGE["missing part"](store.published)
    store("delete", "first", "--yes")
    assert folders(store) == {"lexemes"} and latest(store) is None


def test_a_sound_latest_is_neither_restarted_nor_deleted(three_weeks, tmp_path):
    store = three_weeks.copy(tmp_path / "store")
    before = contents(store.root)
    Dump(NEXT, 99).release(store, "--restart", expect=1)
    store("delete", NEXT, "--yes", expect=1)
    assert contents(store.root) == before


def test_a_damaged_latest_does_not_stop_next_weeks_release(holding, tmp_path):
    store = holding(WHOLE).copy(tmp_path / "store")
    cut_short(store.published / "manifest.json")
    Dump(NEXT).release(store.named("second"))
    assert latest(store) == "second"
