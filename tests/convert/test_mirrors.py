"""Several mirrors share a download, and one that is no use is dropped."""

import threading
import time
from contextlib import ExitStack

import pytest
from downloads import (
    NEW,
    OLD,
    OPTIONS,
    RANGE,
    from_a_file,
    is_for_a_piece,
    long_dump,
    members,
    pieces_asked_for,
    refusing,
    warnings,
)
from harness import parquet_hashes
from mock_site import FOLDER, HANG_UP, Reply, Site, dump_path
from servers import free_port
from small_dumps import flipped, item, official, release

WHICH_IS_BAD = pytest.mark.parametrize("order", [1, -1], ids=["the second", "the first"])


@pytest.fixture
def mirrors():
    """Two that have the dump."""
    with ExitStack() as stack:
        sites = [stack.enter_context(Site()) for _ in range(2)]
        for site in sites:
            site.publish(NEW, long_dump())
        yield sites


@pytest.fixture
def ended():
    """An event for a server to wait on for as long as the test lasts."""
    yield (event := threading.Event())
    event.set()


@pytest.fixture
def convert(tmp_path):
    """Releases `latest` from sites or URLs, and checks the bytes."""

    def convert(mirrors, options=OPTIONS):
        flags = [f"--mirror={getattr(mirror, 'url', mirror)}" for mirror in mirrors]
        outcome = release(tmp_path, "latest", *flags, *options, timeout=55)
        assert parquet_hashes(outcome.folder) == from_a_file(long_dump(), options)
        return outcome

    return convert


def slow(request, reply):
    time.sleep(0.15 * len(reply.body) / RANGE)


def assert_dropped(outcome, url, *words):
    [line] = (line for line in warnings(outcome) if "going on without" in line)
    assert all(word in line for word in (url, *words)), line


def test_equally_slow_mirrors_share_the_download_over_three_connections_each(mirrors, convert):
    for site in mirrors:
        site.tamper = slow
    assert warnings(convert(mirrors)) == []
    shares = [pieces_asked_for(site) for site in mirrors]
    assert sorted(shares[0] + shares[1]) == list(range(1, 23))
    assert min(map(len, shares)) > 23 / 4
    assert [site.most_connections for site in mirrors] == [3, 3]


def test_the_variable_holds_several(mirrors, tmp_path):
    for site in mirrors:
        site.tamper = slow
    outcome = release(tmp_path, NEW, *OPTIONS, env={"WIKIPARQ_MIRROR": " ".join(site.url for site in mirrors)})
    assert parquet_hashes(outcome.folder) == from_a_file(long_dump())
    assert all(map(pieces_asked_for, mirrors))


def test_a_mirror_that_is_given_twice_still_gets_three_connections(mirrors, convert):
    site = mirrors[0]
    site.tamper = slow
    convert([site.url, site.url + FOLDER])
    assert site.most_connections == 3


@WHICH_IS_BAD
@pytest.mark.parametrize("lag", ["a week", "the checksum", "the file's end"])
def test_a_mirror_that_lags_is_dropped(mirrors, convert, lag, order):
    good, bad = mirrors
    bad.publish(OLD, members(official([item(1)])))
    if lag == "the file's end":
        bad.files[dump_path(NEW)] = long_dump()[: 5 * RANGE]
    else:
        bad.withdraw(NEW)
    if lag == "the checksum":
        bad.publish(NEW, long_dump(), finished=False)
    outcome = convert(mirrors[::order])
    assert_dropped(outcome, bad.url)
    assert pieces_asked_for(bad) == [] and outcome.manifest["source"]["name"].startswith(good.url)


def test_a_mirror_with_another_checksum_is_dropped(mirrors, convert):
    bad = mirrors[1]
    bad.withdraw(NEW)
    bad.publish(NEW, flipped(long_dump(), 5 * RANGE))
    assert_dropped(convert(mirrors), bad.url, "checksum")
    assert pieces_asked_for(bad) == []


def test_most_mirrors_decide_which_checksum_is_right(mirrors, convert):
    with Site() as bad:
        bad.publish(NEW, flipped(long_dump(), 5 * RANGE))
        assert_dropped(convert([bad, *mirrors]), bad.url, "checksum")


@WHICH_IS_BAD
def test_a_mirror_that_is_dead_from_the_start_is_dropped(mirrors, convert, order):
    dead = f"http://127.0.0.1:{free_port()}"
    assert_dropped(convert([mirrors[0], dead][::order]), dead)


@WHICH_IS_BAD
@pytest.mark.parametrize("manner", ["slow", "hangs"])
def test_a_mirror_that_holds_up_the_download_is_dropped(mirrors, convert, ended, manner, order):
    def hold_up(request, reply):
        if is_for_a_piece(request) and (manner == "slow" or request.start > 5 * RANGE):
            ended.wait(20 if manner == "slow" else None)

    good, bad = mirrors
    good.tamper, bad.tamper = lambda request, reply: time.sleep(0.05), hold_up
    assert_dropped(convert(mirrors[::order]), bad.url, "slow")
    assert max(site.most_connections for site in mirrors) <= 3


@WHICH_IS_BAD
@pytest.mark.parametrize("death", [HANG_UP, Reply(404), Reply(503)], ids=["hangs up", "404", "503"])
def test_a_mirror_that_dies_half_way_is_dropped(mirrors, convert, death, order):
    good, bad = mirrors
    good.tamper = lambda request, reply: time.sleep(0.05)
    bad.tamper = lambda request, reply: death if request.start >= 11 * RANGE else time.sleep(0.05)
    assert_dropped(convert(mirrors[::order]), bad.url)
    assert min(pieces_asked_for(bad)) < 11 <= max(pieces_asked_for(bad))


def test_when_all_mirrors_die_another_goes_on_from_there(mirrors, convert, tmp_path):
    flags = [f"--mirror={site.url}" for site in mirrors]
    for site in mirrors:
        site.tamper = refusing(15 * RANGE)
    release(tmp_path, "latest", *flags, *OPTIONS, expect=1).assert_refused("403", *(site.url for site in mirrors))
    with Site() as third:
        third.publish(NEW, long_dump())
        convert([third])
        assert min(pieces_asked_for(third)) > 8


def with_wrong_bytes(places):
    corrupt = bytearray(long_dump())
    for at in places:
        corrupt[at] ^= 0x10
    return bytes(corrupt)


@WHICH_IS_BAD
@pytest.mark.parametrize(
    "places", [[5 * RANGE + 600_000], [5 * RANGE - 10, 5 * RANGE + 10]], ids=["in one piece", "across two pieces"]
)
def test_what_came_from_a_corrupt_copy_is_mended_from_another_mirror(mirrors, convert, tmp_path, places, order):
    good, bad = mirrors
    bad.files[dump_path(NEW)] = with_wrong_bytes(places)
    release(tmp_path, "latest", "--mirror", bad.url, *OPTIONS, expect=1).assert_refused(bad.url, "--mirror")
    # Whichever mirror sends them, the pieces after these are sound.
    assert f"byte {places[0]} came wrong" in convert(mirrors[::order]).stderr
    assert min(pieces_asked_for(good)) >= 4


@WHICH_IS_BAD
@pytest.mark.parametrize("at", [0, 12], ids=["magic number", "first block"])
def test_a_copy_with_a_corrupt_start_does_not_decide_the_plan(mirrors, convert, at, order):
    mirrors[1].files[dump_path(NEW)] = with_wrong_bytes([at])
    assert "23 chunks" in convert(mirrors[::order]).stderr


@WHICH_IS_BAD
def test_a_copy_that_is_corrupt_all_over_costs_less_than_two_more_downloads(mirrors, convert, order):
    mirrors[1].files[dump_path(NEW)] = with_wrong_bytes(range(RANGE + 600_000, len(long_dump()), RANGE))
    for site in mirrors:
        site.tamper = lambda request, reply: time.sleep(0.02)
    assert "came wrong" in convert(mirrors[::order]).stderr
    assert sum(site.sent() for site in mirrors) < 3 * len(long_dump())


@pytest.mark.parametrize("typo", ["htp://127.0.0.1:{}", "localhost:{}", "127.0.0.1:{}"])
def test_a_mirror_that_is_no_web_address_is_refused_at_once(mirrors, tmp_path, typo):
    mirror = typo.format(mirrors[0].server_port)
    outcome = release(tmp_path, "latest", "--mirror", mirror, expect=None, timeout=5)
    outcome.assert_refused("--mirror", mirror)
    assert "trying again" not in outcome.stderr
