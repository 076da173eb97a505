"""The store holds only a few chunks of a download or a pipe, and a run still resumes."""

import gzip
import itertools
import random
import signal
import subprocess
import time

import pytest
from cluster_support import published
from downloads import (
    NEW,
    OPTIONS,
    RANGE,
    from_a_file,
    long_dump,
    long_text,
    pieces_asked_for,
    records,
    refusing,
    spoiling,
)
from harness import WIKIPARQ, environment, parquet_hashes, wikiparq
from small_dumps import release

pytest_plugins = ["servers", "cluster_support", "downloads"]

# Of 23. Two threads are five chunks ahead, a chunk reads into the next piece, and two pieces may be on their way.
FEW = 8
KILLS = 12


class InFolder:
    def __init__(self, root):
        self.location, self.env = root, {}

    def pieces(self):
        return len(list(self.location.glob("_work/r/source/*")))

    def hashes(self):
        return parquet_hashes(self.location / "r")


class InBucket:
    def __init__(self, bucket):
        self.bucket, self.location, self.env = bucket, f"{bucket.url}/store", bucket.env

    def pieces(self):
        return len(self.bucket.sizes("store/_work/r/source/"))

    def hashes(self):
        return published(self.bucket, "r")


@pytest.fixture(params=["folder", "s3", "broker"])
def store(request, tmp_path):
    if request.param == "folder":
        return InFolder(tmp_path / "store")
    store = InBucket(request.getfixturevalue("bucket"))
    if request.param == "broker":
        cluster = request.getfixturevalue("cluster")
        cluster.workers(2)
        store.env = store.env | {"WIKIPARQ_AMQP": cluster.broker.url}
    return store


def start(source, store, **streams):
    command = [WIKIPARQ, "release", source, "--store", store.location, "--name", "r", *OPTIONS]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE} | streams
    return subprocess.Popen(list(map(str, command)), env=environment(**store.env), **streams)


@pytest.mark.parametrize("form", ["members", "one member"])
def test_a_download_is_deleted_as_it_is_converted(site, store, form):
    data = long_dump() if form == "members" else gzip.compress(long_text(), 0)
    # A stream's pieces hold twelve times the chunk size in text.
    options = OPTIONS if form == "members" else ("--chunk-size", RANGE // 12, "--threads", 2)
    held, site.tamper = [], lambda request, reply: held.append(store.pieces())
    wikiparq("release", site.publish(NEW, data), "--store", store.location, "--name", "r", *options, env=store.env)
    assert 0 < max(held) <= FEW and store.pieces() == 0
    assert pieces_asked_for(site) == list(range(1, 23))
    assert store.hashes() == from_a_file(data, options)


def test_a_pipe_is_deleted_as_it_is_converted(store):
    text, held = long_text(), []
    with start("-", store, stdin=subprocess.PIPE) as child:
        for at in range(0, len(text), RANGE // 2):
            child.stdin.write(text[at : at + RANGE // 2])
            held.append(store.pieces())
        log = child.communicate(timeout=120)[1].decode()
    assert child.returncode == 0, log
    assert 0 < max(held) <= FEW and store.pieces() == 0
    assert store.hashes() == from_a_file(text)


def test_a_download_waits_for_workers(site, cluster):
    store = InBucket(cluster.bucket)
    coordinator = cluster.coordinator("release", site.publish(NEW, long_dump()), "--name", "r", *OPTIONS)
    coordinator.wait_to_say("waiting for a worker")
    coordinator.wait_until(store.pieces, "a piece")
    # Each of the three connections may have two more in memory.
    assert store.pieces() <= FEW and len(pieces_asked_for(site)) <= FEW + 6
    cluster.worker()
    coordinator.wait()
    assert store.hashes() == from_a_file(long_dump())


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["kill", "interrupt"])
def test_a_download_that_is_ended_at_any_moment_fetches_no_finished_piece_again(site, tmp_path, how):
    url, rng, kills = site.publish(NEW, long_dump()), random.Random(int(how)), 0
    for store in (InFolder(tmp_path / f"store-{number}") for number in itertools.count()):
        while not (store.location / "r/manifest.json").exists():
            done = records(store.location, "fetch")
            # A request of the last run may still be on its way, and would be taken for this run's.
            contact, goal = f"run-{len(site.requests)}", len(done) + rng.randrange(6)
            store.env = {"WIKIPARQ_CONTACT": contact}
            with start(url, store) as child:
                while child.poll() is None and len(records(store.location, "fetch")) < goal:
                    time.sleep(0.001)
                time.sleep(rng.uniform(0, 0.02))
                child.send_signal(how)
                log = child.communicate(timeout=60)[1].decode()
            assert child.returncode in (0, -how, 128 + how), log
            kills += child.returncode != 0
            own = [request.start for request in site.requests if f"({contact};" in request.headers["user-agent"]]
            assert not {piece * RANGE for piece in done if piece} & set(own)
            assert store.pieces() <= FEW
        wikiparq("release", url, "--store", store.location, "--name", "r", *OPTIONS)
        assert store.hashes() == from_a_file(long_dump()) and store.pieces() == 0
        if kills >= KILLS:
            break


def test_the_checksum_covers_pieces_that_an_earlier_run_deleted(site, tmp_path):
    url = site.publish(NEW, long_dump())
    # Only the published checksum covers the time in a member's header.
    at = long_dump().index(long_dump()[:8], 2 * RANGE) + 4
    spoil, refuse = spoiling(at), refusing(20 * RANGE)
    site.tamper = lambda request, reply: spoil(request, reply) or refuse(request, reply)
    release(tmp_path, url, *OPTIONS, expect=1).assert_refused("403")
    assert not (tmp_path / "store/_work/r/source/fetch-2").exists()
    site.tamper = lambda request, reply: None
    release(tmp_path, url, *OPTIONS, expect=1).assert_refused("SHA-1")


def test_a_pipe_that_was_cut_off_resumes_though_its_pieces_are_gone(tmp_path):
    store = InFolder(tmp_path / "store")
    with start("-", store, stdin=subprocess.PIPE) as child:
        child.stdin.write(long_text()[: 20 * RANGE])
        child.stdin.flush()
        child.kill()
    done = {path: path.read_bytes() for path in store.location.glob("_work/r/state/partition-*")}
    assert done and not (store.location / "_work/r/source/ingest-0").exists()
    release(tmp_path, "-", *OPTIONS, input=long_text())
    assert store.hashes() == from_a_file(long_text())
    assert {path: path.read_bytes() for path in done} == done


def test_two_runs_at_once_may_delete_each_others_pieces(site, tmp_path):
    url, store = site.publish(NEW, long_dump()), InFolder(tmp_path / "store")
    with start(url, store) as first, start(url, store) as second:
        logs = [child.communicate(timeout=120)[1].decode() for child in (first, second)]
    assert (first.returncode, second.returncode) == (0, 0), logs
    assert store.hashes() == from_a_file(long_dump())
