"""Commands as people type them: a name without its flag, a store that is really a release, another spelling."""

import json

import pytest
from harness import QUIRKS, assert_matches_model, parquet_hashes, wikiparq
from operating import Store, flip_bit
from stores import ENGLISH, WEEKS, Dump, contents, latest

OLD, NEW = WEEKS[:2]


@pytest.fixture(scope="module")
def two_weeks(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("weeks") / "store", OLD)
    for week in (OLD, NEW):
        Dump(week).release(store.named(week))
    return store


@pytest.fixture
def store(two_weeks, tmp_path):
    return two_weeks.copy(tmp_path / "store")


def test_a_tilde_in_the_store_is_the_home_folder(tmp_path):
    home, here, source = tmp_path / "home", tmp_path / "here", Dump(OLD).write(tmp_path)
    here.mkdir()
    wikiparq("release", source, "--store=~/wd", env={"HOME": home}, cwd=here)
    assert latest(Store(home / "wd")) == OLD and not list(here.iterdir())
    assert wikiparq("verify", env={"HOME": home, "WIKIPARQ_STORE": "~/wd"}, cwd=here).stdout.startswith(OLD)


@pytest.mark.parametrize("called", [None, "wikidata", "my data (2)", "_copy"], ids=lambda called: called or "in place")
def test_readers_take_a_releases_own_folder_or_a_download_as_the_store(store, tmp_path, called):
    folder = tmp_path / called if called else store.published
    if called:
        store("download", folder)
    assert f"number 1 of {OLD}" in wikiparq("get", "Q1", "--store", folder).stdout
    assert f"number 1 of {OLD}" in wikiparq("get", "Q1", "--store", ".", cwd=folder).stdout
    wikiparq("download", tmp_path / "again", "--store", folder)
    assert parquet_hashes(tmp_path / "again") == parquet_hashes(store.published)
    wikiparq("verify", "--store", folder)
    flip_bit(folder / ENGLISH)
    assert ENGLISH in wikiparq("verify", "--store", folder, expect=1).stdout


@pytest.mark.parametrize(
    "command",
    [
        ["release", QUIRKS],
        ["subset", "--to", "few", "--instance-of", "Q5"],
        ["list"],
        ["status"],
        ["promote"],
        ["prune", "--keep", "0", "--yes"],
        ["delete", "main", "--yes"],
    ],
    ids=lambda command: command[0],
)
def test_other_commands_name_the_right_store(store, command):
    before = contents(store.root)
    refusal = wikiparq(*command, "--store", store.published, expect=1).stderr
    assert f"--store {store.root} --name {OLD}" in refusal
    assert contents(store.root) == before


def test_verify_takes_a_name(store):
    flip_bit(store.published / ENGLISH)
    assert wikiparq("verify", NEW, "--store", store.root).stdout.startswith(NEW)
    assert ENGLISH in wikiparq("verify", OLD, "--store", store.root, expect=1).stdout


def test_status_and_resume_take_a_name(store):
    for name in ("one", "other"):
        Dump().release(store.named(name), command="partition")
    wikiparq("resume", "other", "--store", store.root)
    for name, state in (("one", "unfinished"), ("other", "promoted")):
        status = json.loads(wikiparq("status", name, "--json", "--store", store.root).stdout)
        assert (status["name"], status["state"]) == (name, state)


def test_two_different_names_are_wrong_usage(two_weeks):
    refusal = two_weeks("verify", NEW, expect=2)
    assert "--name" in refusal.stderr and not refusal.stdout


def test_get_takes_ids_with_commas(two_weeks):
    assert two_weeks("get", "Q31,Q8", "Q2").stdout == two_weeks("get", "Q31", "Q8", "Q2").stdout


def test_finalize_is_finalise(tmp_path):
    store = Store(tmp_path)
    store("partition", QUIRKS)
    store("finalize")
    store("promote")
    assert_matches_model(QUIRKS, store.published)
