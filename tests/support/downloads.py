"""What the tests of downloads share: a dump of many pieces, the bytes that it must give, and ways to spoil a reply.

PYTEST_DONT_REWRITE
"""

import functools
import gzip
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from harness import parquet_hashes
from mock_site import Reply, Site
from small_dumps import flipped, in_pieces, noisy_items, official, release

OLD, NEW = "20260921", "20260928"
# The smallest range that is downloaded, and so the size of a piece.
RANGE = 1 << 20
# One chunk for each piece.
OPTIONS = ("--chunk-size", RANGE, "--threads", 2)


def members(text, level=0, size=100_000):
    """A gzip file with a member for every `size` bytes of text. At level 0 it is as large as the text."""
    return in_pieces(lambda piece: gzip.compress(piece, level, mtime=0), text, size)


@functools.cache
def long_text():
    """23 pieces of JSON."""
    return official(noisy_items(1200, 20_000))


@functools.cache
def long_dump():
    return members(long_text())


@functools.cache
def from_a_file(data, options=OPTIONS):
    """The hashes of an undisturbed release of these bytes."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "dump")).write_bytes(data)
        return parquet_hashes(release(Path(folder), path, *options).folder)


def once(at, change):
    """Changes the reply to the first request that starts at byte `at`."""
    pending = {at: change}
    return lambda request, reply: pending.pop(request.start, lambda reply: None)(reply)


def refusing(at):
    return lambda request, reply: Reply(403) if request.start == at else None


def spoiling(at, times=1):
    """Flips a bit of a dump's byte in the first replies that hold it."""
    chances = threading.Semaphore(times)

    def spoil(request, reply):
        if ".json" in request.path and 0 <= at - request.start < len(reply.body) and chances.acquire(blocking=False):
            return replace(reply, body=flipped(reply.body, at - request.start))

    return spoil


def is_for_a_piece(request):
    """Not the first piece, nor the half piece after it, both of which are also read to tell what the file is."""
    return request.start > 0 and request.start % RANGE == 0 and request.range != (RANGE, RANGE + RANGE // 2 - 1)


def pieces_asked_for(site):
    return sorted(request.start // RANGE for request in site.requests if is_for_a_piece(request))


def records(store, step):
    """The indices of a step's finished tasks in the release `r`."""
    return sorted(int(path.name.split("-")[1]) for path in store.glob(f"_work/r/state/{step}-*"))


def warnings(outcome):
    return [line for line in outcome.stderr.splitlines() if " WARN " in line]


@pytest.fixture
def site():
    with Site() as site:
        yield site
