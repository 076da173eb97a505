"""A byte that comes wrong is fetched again in the same run, and costs little more than its piece."""

import functools
import gzip

import pytest
from downloads import NEW, OPTIONS, RANGE, from_a_file, long_text, members, spoiling, warnings
from harness import parquet_hashes
from small_dumps import bzip2_blocks, flipped, noisy_items, official, release

pytest_plugins = ["downloads"]


@functools.cache
def deflated():
    return members(long_text(), level=1, size=400_000)


@functools.cache
def bzipped():
    return bzip2_blocks(official(noisy_items(600, 20_000)))


def member_after(offset):
    return deflated().index(deflated()[:10], offset)


PLACES = {
    "the file's first byte": lambda: 0,
    "the first member's start": lambda: 12,
    "the first megabyte": lambda: 300_000,
    "a member's magic number": lambda: member_after(5 * RANGE + 400_000),
    "a member's flags": lambda: member_after(5 * RANGE + 400_000) + 3,
    "the magic number of a chunk's first member": lambda: member_after(5 * RANGE),
    "the first bytes of a chunk's first member": lambda: member_after(5 * RANGE) + 12,
    "a member's middle": lambda: member_after(5 * RANGE) + 100_000,
    "a member that began in the piece before": lambda: 5 * RANGE + 1,
    "a member's CRC": lambda: member_after(5 * RANGE + 400_000) - 7,
    "a member's length": lambda: member_after(5 * RANGE + 400_000) - 3,
    "the last piece": lambda: len(deflated()) - 5_000,
    "the file's last byte": lambda: len(deflated()) - 1,
}
BZIP2_PLACES = {
    "the file's first byte": lambda: 0,
    "the block size": lambda: 3,
    "the first block's magic number": lambda: 5,
    "a block": lambda: 3 * RANGE + 500_000,
    "the stream's CRC": lambda: len(bzipped()) - 2,
}


@pytest.fixture
def assert_mended(site, tmp_path):
    def check(data, at, *options, extension="gz", times=1):
        site.publish(NEW, data, extension)
        site.tamper = spoiling(at, times)
        outcome = release(tmp_path, "latest", "--mirror", site.url, *OPTIONS, *options)
        assert parquet_hashes(outcome.folder) == from_a_file(data)
        assert site.sent() < 1.6 * len(data)
        return outcome

    return check


@pytest.mark.parametrize("place", PLACES)
def test_a_wrong_byte_in_gzip(assert_mended, place):
    at = PLACES[place]()
    outcome = assert_mended(deflated(), at)
    assert at < RANGE or [f"byte {at} came wrong" in line for line in warnings(outcome)] == [True]


@pytest.mark.parametrize("place", BZIP2_PLACES)
def test_a_wrong_byte_in_bzip2(assert_mended, place):
    assert_mended(bzipped(), BZIP2_PLACES[place](), extension="bz2")


def test_a_wrong_byte_in_the_first_piece(assert_mended):
    """The first megabyte is read to tell what the file is, and again as a piece."""
    assert "byte 300000 came wrong" in assert_mended(deflated(), 300_000, times=2).stderr


@pytest.mark.parametrize("place", ["a member's middle", "a member's CRC", "the first bytes of a chunk's first member"])
def test_skipping_bad_lines_does_not_skip_what_came_wrong(assert_mended, place):
    outcome = assert_mended(deflated(), PLACES[place](), "--skip-bad-lines")
    assert outcome.unmapped() == [] and outcome.counts["entities"] == 1200


def test_a_wrong_byte_far_into_a_member_of_many_chunks(assert_mended):
    text = long_text()
    data = members(text[:2_000_000]) + gzip.compress(text[2_000_000:8_000_000], 0) + members(text[8_000_000:])
    assert f"byte {7 * RANGE} came wrong" in assert_mended(data, 7 * RANGE).stderr


def test_wrong_bytes_in_several_pieces(site, tmp_path):
    spoilers = [spoiling(piece * RANGE + 600_000) for piece in (2, 3, 9)]
    site.tamper = lambda request, reply: next(filter(None, (spoil(request, reply) for spoil in spoilers)), None)
    outcome = release(tmp_path, site.publish(NEW, deflated()), *OPTIONS)
    assert parquet_hashes(outcome.folder) == from_a_file(deflated())
    assert len(warnings(outcome)) == 3


def test_a_wrong_byte_in_a_file_without_a_checksum(site, tmp_path):
    site.files["/dump.json.gz"], site.tamper = deflated(), spoiling(5 * RANGE + 1)
    outcome = release(tmp_path, site.url + "/dump.json.gz", *OPTIONS)
    assert parquet_hashes(outcome.folder) == from_a_file(deflated())
    assert site.sent() < 1.6 * len(deflated())


def test_a_wrong_byte_in_a_stream_costs_one_more_download(site, tmp_path):
    data = gzip.compress(official(noisy_items(330, 20_000)), 0)
    site.tamper = spoiling(5 * RANGE + 1)
    outcome = release(tmp_path, site.publish(NEW, data), *OPTIONS)
    assert parquet_hashes(outcome.folder) == from_a_file(data)
    assert ["downloaded once more" in line for line in warnings(outcome)] == [True]


def test_a_byte_that_is_wrong_on_the_server_is_reported_and_what_is_done_is_kept(site, tmp_path):
    url = site.publish(NEW, deflated())
    path = url.removeprefix(site.url)
    site.files[path] = flipped(deflated(), 9 * RANGE + 600_000)
    release(tmp_path, url, *OPTIONS, expect=1).assert_refused(url, "--mirror")
    site.files[path], site.requests = deflated(), []
    assert parquet_hashes(release(tmp_path, url, *OPTIONS).folder) == from_a_file(deflated())
    assert site.sent() < len(deflated()) / 2
