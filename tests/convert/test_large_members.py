"""Gzip members and lines that are far larger than a chunk, from a file and from a URL."""

import gzip
import random
from itertools import pairwise

import pytest
from downloads import NEW, members, records
from harness import parquet_hashes
from small_dumps import bzip2_blocks, item, noisy_items, official, release

pytest_plugins = ["downloads"]

ENTITIES = noisy_items(800, 20_000)
TEXT = official(ENTITIES)


def cut_at(*megabytes):
    """Members that end at these places in the text, and small ones after them."""
    bounds = [0, *(int(mb * 1e6) for mb in megabytes)]
    large = (gzip.compress(TEXT[start:end], 0) for start, end in pairwise(bounds))
    return b"".join(large) + members(TEXT[bounds[-1] :])


@pytest.fixture
def from_both(site, tmp_path):
    """Releases a file and its URL, checks their values and bytes, and returns the number of ingest tasks."""

    def convert(data, entities, threads=2):
        (file := tmp_path / "dump.json.gz").write_bytes(data)
        local = release(tmp_path / "file", file, "--chunk-size", "200KB", "--threads", 3)
        remote = release(tmp_path / "url", site.publish(NEW, data), "--chunk-size", "200KB", "--threads", threads)
        local.assert_holds(entities)
        assert parquet_hashes(remote.folder) == parquet_hashes(local.folder)
        [ingested] = {len(records(outcome.folder.parent, "ingest")) for outcome in (local, remote)}
        return ingested

    return convert


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "ends", [(7,), (4, 8, 12, 16), (1, 2, 3, 4, 5, 6, 16.1)], ids=["the first", "all of them", "the last"]
)
def test_members_of_many_chunks_are_not_streamed(site, from_both, ends, threads):
    assert from_both(data := cut_at(*ends), ENTITIES, threads) == 0
    assert site.sent() < 1.6 * len(data)


@pytest.mark.parametrize("ends", [(16.1,), (13,), (0.000002, 15)], ids=["wholly", "mostly", "after a bracket"])
def test_a_file_that_is_mostly_one_member_is_streamed(from_both, ends):
    assert from_both(cut_at(*ends), ENTITIES) > 1


@pytest.mark.parametrize("pack", [bytes, members, bzip2_blocks], ids=["plain", "gzip", "bzip2"])
def test_lines_that_are_longer_than_all_that_is_fetched_ahead(from_both, pack):
    noise = random.Random(1)
    first, last = item(9001, noise.randbytes(5_000_000).hex()), item(9002, noise.randbytes(1_500_000).hex())
    entities = [*ENTITIES[:20], first, *ENTITIES[20:40], last]
    assert from_both(pack(official(entities)), entities, threads=1) == 0
