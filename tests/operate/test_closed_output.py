"""`| head` and `| true` change neither what a command does nor its exit code."""

import os
import subprocess

import pyarrow.parquet as pq
import pytest
from harness import WIKIPARQ, environment, parquet_hashes
from operating import Store, flip_bit
from stores import ENGLISH, WEEKS, Dump, folders, from_an_open_pipe, latest


@pytest.fixture(scope="module")
def three_weeks(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("weeks") / "store", WEEKS[2])
    for week in WEEKS[:3]:
        Dump(week).release(store.named(week))
    return store


@pytest.fixture
def store(three_weeks, tmp_path):
    return three_weeks.copy(tmp_path / "store")


def unheard(store, *arguments, both=False):
    """The exit code of a command whose reader has gone. With `both`, it is as after `2>&1`."""
    reader, writer = os.pipe()
    os.close(reader)
    command = [WIKIPARQ, *map(str, arguments), "--store", store.root, "--name", store.name]
    streams = {"stdin": subprocess.DEVNULL, "stdout": writer, "stderr": writer if both else subprocess.PIPE}
    with open(writer):
        done = subprocess.run(command, env=environment(), timeout=120, check=False, **streams)
    assert both or not any(word in done.stderr for word in (b"panicked", b"Broken pipe"))
    return done.returncode


@pytest.mark.parametrize("both", [False, True], ids=["output", "output and errors"])
def test_verify_gives_its_verdict(store, both):
    assert unheard(store, "verify", both=both) == 0
    flip_bit(store.published / ENGLISH)
    assert unheard(store, "verify", both=both) == 1


@pytest.mark.parametrize("both", [False, True], ids=["output", "output and errors"])
def test_a_weeks_work_is_done_to_the_end(store, tmp_path, both):
    assert unheard(store.named("next"), "release", Dump(WEEKS[3]).write(tmp_path), both=both) == 0
    assert unheard(store, "prune", "--keep", 1, "--yes", both=both) == 0
    assert folders(store) == {"next"} and latest(store) == "next"


@pytest.mark.parametrize("flags", [[], ["--json"]], ids=["text", "json"])
def test_get_still_fails_for_an_id_that_is_not_there(three_weeks, flags):
    ids = [f"Q{number}" for number in range(1, 101)]
    assert unheard(three_weeks, "get", *ids, *flags) == 0
    assert unheard(three_weeks, "get", *ids, "Q404", *flags) == 1


def test_diff_and_download_write_their_files(three_weeks, tmp_path):
    assert unheard(three_weeks, "diff", *WEEKS[:2], "--out", tmp_path / "changes.parquet") == 0
    assert pq.read_metadata(tmp_path / "changes.parquet").num_rows == 100
    assert unheard(three_weeks, "download", tmp_path / "copy") == 0
    assert parquet_hashes(tmp_path / "copy") == parquet_hashes(three_weeks.published)


def test_watch_ends_though_the_release_goes_on(tmp_path):
    store = Store(tmp_path)
    with from_an_open_pipe(store) as release:
        assert unheard(store, "status", "--watch") == 0
        assert release.poll() is None
