"""A release that was suspended, and wakes after another has taken its name, leaves that one alone."""

import os
import random
import signal
import subprocess
import time

import pytest
from operating import Store
from small_dumps import item, pointing, terms
from small_world import write_dump
from stores import contents, in_background

OPTIONS = ("--chunk-size", "20kB", "--threads", 4)
# What has just appeared, from the first job to the last. A table's folder appears while its parts are put in place.
MOMENTS = [
    "_work/r/state/plan",
    "_work/r/state/partition-0",
    "r/main/claims",
    "r/main/labels",
    "r/main/claims_labels",
    "r/main/labels/README.md",
    "_work/r/main/state/finalise.done",
    "r/views.sql",
]


def dump(path, word):
    labels = terms(**{f"x-{number}": word for number in range(8)})
    return write_dump(path, [item(n, labels=labels, claims=pointing(P31="Q1")) for n in range(1, 100)])


def suspend(process, marker, pause):
    while process.poll() is None and not marker.exists():
        time.sleep(0.0002)
    time.sleep(pause)
    process.send_signal(signal.SIGSTOP)
    if process.returncode is None:
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)


@pytest.mark.parametrize("moment", MOMENTS, ids=lambda moment: moment.rpartition("/")[2])
def test_a_release_that_wakes_changes_no_byte_of_its_successor(tmp_path, moment):
    stale, fresh, rng = dump(tmp_path / "a.json", "stale"), dump(tmp_path / "b.json", "fresh"), random.Random(moment)
    # At the lowest priority it cannot run far ahead. If it reaches its manifest, another is stopped sooner.
    options = {"stderr": subprocess.PIPE, "preexec_fn": lambda: os.nice(19)}
    for attempt in range(50):
        store = Store(tmp_path / f"store-{attempt}")
        with in_background(store, "release", stale, *OPTIONS, **options) as sleeper:
            marker = MOMENTS[max(0, MOMENTS.index(moment) - attempt // 3)]
            suspend(sleeper, store.root / marker, rng.uniform(0, 0.0005))
            if (store.published / "manifest.json").exists():
                continue
            store("release", fresh, *OPTIONS, "--restart")
            before, pointer = contents(store.published), (store.root / "latest.json").read_bytes()
            sleeper.send_signal(signal.SIGCONT)
            said = sleeper.stderr.read().decode()
            assert sleeper.wait() == 1 and "panicked" not in said, said
        assert contents(store.published) == before and (store.root / "latest.json").read_bytes() == pointer
        assert store("release", fresh, *OPTIONS).stdout.startswith("Released r")
        assert store.status()["failures"] == []
        return
    pytest.fail("the release was never stopped in time")
