"""Scratch that is lost or damaged is made again in one round, from a source whose pieces may be long gone."""

import shutil

import pytest
from downloads import NEW, OPTIONS, RANGE, from_a_file, long_dump, long_text, pieces_asked_for, refusing, warnings
from harness import parquet_hashes
from mock_site import dump_path
from operating import Store, flip_bit, stamps
from small_dumps import flipped

pytest_plugins = ["downloads"]


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


def labels(store, chunk):
    return store.work / f"main/results/labels/en/chunk_{chunk}.parquet"


def redone(store, before):
    """The chunks whose records are no longer those of `before`."""
    now = stamps(store.work / "state", "partition-*")
    return sorted(int(name.split("-")[1]) for name in before if now[name] != before[name])


DAMAGES = {
    "lost": lambda store, chunk: labels(store, chunk).unlink(),
    "flipped": lambda store, chunk: flip_bit(labels(store, chunk)),
    "emptied": lambda store, chunk: labels(store, chunk).write_bytes(b""),
    "sidecar lost": lambda store, chunk: (store.work / f"main/audit/labels/chunk_{chunk}.parquet").unlink(),
}


@pytest.mark.parametrize("origin", ["file", "url"])
@pytest.mark.parametrize("damage", DAMAGES)
def test_many_chunks_are_repaired_in_one_round(site, store, tmp_path, damage, origin):
    (file := tmp_path / "dump.json.gz").write_bytes(long_dump())
    store("partition", file if origin == "file" else site.publish(NEW, long_dump()), *OPTIONS)
    before, chunks = stamps(store.work / "state", "partition-*"), list(range(1, 23, 2))
    for chunk in chunks:
        DAMAGES[damage](store, chunk)
    outcome = store("resume", "--threads", 2)
    assert parquet_hashes(store.published) == from_a_file(long_dump())
    assert redone(store, before) == chunks
    assert ["done again" in line for line in warnings(outcome)] == [True]


def test_all_the_runs_of_a_release_are_made_again_in_one_round(site, store):
    url, site.tamper = site.publish(NEW, long_dump()), refusing(22 * RANGE)
    store("release", url, *OPTIONS, expect=1)
    shutil.rmtree(store.work / "main/results")
    site.tamper = lambda request, reply: None
    outcome = store("release", url, *OPTIONS)
    assert parquet_hashes(store.published) == from_a_file(long_dump())
    assert ["done again" in line for line in warnings(outcome)] == [True]


@pytest.fixture
def downloaded(site, store):
    """A download has been partitioned, and chunk 9 has lost a file."""
    store("partition", site.publish(NEW, long_dump()), *OPTIONS)
    assert not list(store.work.glob("source/*"))
    labels(store, 9).unlink()
    site.requests.clear()


def test_a_chunk_that_is_done_again_fetches_only_its_range(site, store, downloaded):
    store("resume")
    assert parquet_hashes(store.published) == from_a_file(long_dump())
    # Its last member ends in the next piece, and a chunk that runs out asks for one to spare.
    assert pieces_asked_for(site) in ([9, 10], [9, 10, 11])


def test_a_range_that_has_changed_since_is_refused(site, store, downloaded):
    site.files[dump_path(NEW)] = flipped(long_dump(), 9 * RANGE + 600_000)
    assert "has changed" in store("resume", expect=1).stderr
    assert not (store.published / "manifest.json").exists()
    site.files[dump_path(NEW)] = long_dump()
    store("resume")
    assert parquet_hashes(store.published) == from_a_file(long_dump())


@pytest.mark.parametrize("damage", [flip_bit, lambda path: path.unlink()], ids=["flipped", "lost"])
def test_pieces_that_are_damaged_in_the_store_are_fetched_again(site, store, damage):
    url, site.tamper = site.publish(NEW, long_dump()), refusing(15 * RANGE)
    store("release", url, *OPTIONS, expect=1)
    pieces = list(store.work.glob("source/*"))
    assert pieces
    for piece in pieces:
        damage(piece)
    site.tamper = lambda request, reply: None
    store("release", url, *OPTIONS)
    assert parquet_hashes(store.published) == from_a_file(long_dump())


@pytest.fixture
def piped(store):
    """A pipe has been partitioned, and chunks 9 and 15 have each lost a file."""
    store("partition", "-", *OPTIONS, input=long_text())
    assert not list(store.work.glob("source/*"))
    for chunk in (9, 15):
        labels(store, chunk).unlink()


@pytest.mark.parametrize("command", [("resume",), ("release", "-", *OPTIONS)], ids=["resume", "release"])
def test_a_pipe_is_asked_for_again(store, piped, command):
    """The loss shows only after the pipe has been read and compared."""
    before = stamps(store.work / "state", "partition-*")
    assert "pipe it into the same command" in store(*command, input=long_text(), expect=1).stderr
    store("release", "-", *OPTIONS, input=long_text())
    assert parquet_hashes(store.published) == from_a_file(long_text())
    assert redone(store, before) == [9, 15]


@pytest.mark.parametrize("chunk", [5, 9, 20], ids=["before the lost chunks", "in one", "after them"])
def test_a_pipe_with_other_content_is_refused(store, piped, chunk):
    store("resume", expect=1)
    at = long_text().index(b'"value":"', chunk * RANGE + RANGE // 2) + 9
    other = long_text()[:at] + b"!" + long_text()[at + 1 :]
    assert "has changed" in store("release", "-", *OPTIONS, input=other, expect=1).stderr
    assert not (store.published / "manifest.json").exists()
    store("release", "-", *OPTIONS, input=long_text())
    assert parquet_hashes(store.published) == from_a_file(long_text())
