"""A release that is cut off goes on from its ledger to the same bytes, and only with the same identity."""

import itertools
import os
import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import QUIRKS, SAMPLE, WIKIPARQ, assert_matches_model, environment, parquet_hashes, wikiparq

KILLS = 40
SIZES = ["--chunk-size", "60KB", "--part-size", "30KB"]


def command(source, store):
    return ["release", source, "--store", store, "--name", "r", *SIZES]


def undisturbed(source, store):
    wikiparq(*command(source, store))
    return parquet_hashes(store / "r")


def records(store):
    """The ledger's records of finished tasks."""
    states = [store / "_work/r" / folder / "state" for folder in ("", "main", "scholar")]
    return [path for state in states for path in state.glob("*-[0-9]*")]


def snapshot(paths):
    return {path: path.read_bytes() for path in paths if path.is_file()}


def kill_after(arguments, store, tasks, seconds):
    """Runs until `tasks` more are done and `seconds` more have passed. False if the release ended first."""
    goal = len(records(store)) + tasks
    # At the lowest priority it cannot run far ahead of this loop, however busy the machine is.
    words = ["nice", "-n", "19", WIKIPARQ, *map(str, arguments)]
    with subprocess.Popen(words, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
        while child.poll() is None and len(records(store)) < goal:
            time.sleep(0.001)
        time.sleep(seconds)
        child.kill()
        log = child.stderr.read().decode()
    assert child.returncode in (0, -signal.SIGKILL), log
    return child.returncode != 0


def assert_readers_see_nothing_wrong(store, expected):
    is_promoted = (store / "r/manifest.json").exists()
    parts = parquet_hashes(store / "r") if any(store.glob("r/**/*.parquet")) else {}
    assert parts == expected if is_promoted else parts.items() <= expected.items()
    assert is_promoted or not (store / "latest.json").exists()


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".zst"], ids=["plain", "gzip", "bzip2", "zstd"])
def test_kills_at_any_point_change_no_byte(suffix, make_dump, tmp_path):
    source = Path(f"{make_dump(3)}{suffix}")
    if suffix == ".zst":
        source = tmp_path / source.name
        subprocess.run(["zstd", "--quiet", make_dump(3), "-o", source], check=True)
    expected, rng, kills = undisturbed(source, tmp_path / "undisturbed"), random.Random(suffix), 0

    for store in (tmp_path / f"killed-{number}" for number in itertools.count()):
        done = {}
        while True:
            resources = ["--threads", rng.choice([1, 2, 5]), "--memory", rng.choice(["256MB", "600MB", "4GB"])]
            if not kill_after(command(source, store) + resources, store, rng.randrange(6), rng.uniform(0, 0.005)):
                break
            kills += 1
            assert_readers_see_nothing_wrong(store, expected)
            done = snapshot(records(store)) | done
        assert parquet_hashes(store / "r") == expected
        assert snapshot(done) == done, "a task that was done has run again"
        wikiparq("verify", "--store", store)
        if kills >= KILLS:
            break


@pytest.mark.parametrize("room, is_partitioned", [(0, False), (5_000, False), (0, True), (20_000, True)])
def test_a_write_that_finds_no_room_fails_the_run_and_the_rerun_finishes(room, is_partitioned, make_dump, tmp_path):
    """A limit on the size of files stands in for a full disk, because mounting a small one takes privileges."""

    def cramp():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    source, store = make_dump(3), tmp_path / "store"
    expected = undisturbed(source, tmp_path / "undisturbed")
    if is_partitioned:
        wikiparq("partition", *command(source, store)[1:])

    error = wikiparq(*command(source, store), expect=1, preexec_fn=cramp).stderr
    assert any(f"{store}/" in line and "File too large" in line for line in error.splitlines()), error
    assert not (store / "r/manifest.json").exists()
    assert_readers_see_nothing_wrong(store, expected)

    wikiparq(*command(source, store))
    assert parquet_hashes(store / "r") == expected


def test_a_moved_and_touched_source_resumes(make_dump, tmp_path):
    source, store = Path(shutil.copy(make_dump(3), tmp_path)), tmp_path / "store"
    expected = undisturbed(source, tmp_path / "undisturbed")
    wikiparq("partition", *command(source, store)[1:])
    for record in store.glob("_work/r/state/*"):
        if record.name == "partition-7" or record.name.startswith("check-"):
            record.unlink()
    done = snapshot(records(store))

    moved = source.rename(tmp_path / "moved.json")
    os.utime(moved, (0, 0))
    wikiparq(*command(moved, store))
    assert parquet_hashes(store / "r") == expected
    assert snapshot(done) == done


@pytest.mark.parametrize(
    "source, options, reason",
    [
        (QUIRKS, [], "another source"),
        (SAMPLE, ["--chunk-size", "10KB"], "--chunk-size"),
        (SAMPLE, ["--part-size", "10KB"], "--part-size"),
        (SAMPLE, ["--languages", "en"], "other filters"),
    ],
)
@pytest.mark.parametrize("verb, remedy", [("partition", "--restart"), ("release", "another --name")])
def test_another_identity_is_refused_and_changes_nothing(verb, remedy, source, options, reason, tmp_path):
    where = ["--store", tmp_path, "--name", "r"]
    wikiparq(verb, SAMPLE, *where)
    before = snapshot(tmp_path.rglob("*"))
    error = wikiparq("release", source, *where, *options, expect=1).stderr
    assert reason in error and remedy in error
    assert snapshot(tmp_path.rglob("*")) == before


def test_restart_discards_an_unpromoted_release(tmp_path):
    where = ["--store", tmp_path, "--name", "r"]
    wikiparq("partition", SAMPLE, *where)
    wikiparq("finalise", *where)
    wikiparq("release", QUIRKS, *where, "--restart")
    assert_matches_model(QUIRKS, tmp_path / "r")


def test_a_promoted_release_never_changes(tmp_path):
    wikiparq(*command(SAMPLE, tmp_path))
    before = snapshot(tmp_path.rglob("*"))
    assert "never changes" in wikiparq(*command(QUIRKS, tmp_path), "--restart", expect=1).stderr
    assert wikiparq(*command(SAMPLE, tmp_path)).stdout.startswith("Released r")
    assert snapshot(tmp_path.rglob("*")) == before


def test_a_rerun_finishes_a_promotion_that_was_cut_off_after_the_manifest(tmp_path):
    wikiparq(*command(SAMPLE, tmp_path))
    pointers = snapshot([tmp_path / "latest.json", tmp_path / "_work/r/state/promoted"])
    for path in pointers:
        path.unlink()
    wikiparq(*command(SAMPLE, tmp_path))
    assert len(pointers) == 2 and snapshot(pointers) == pointers
