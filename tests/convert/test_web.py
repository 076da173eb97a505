"""URLs, dates and `latest`, against a mock of the dump site."""

import bz2
import gzip
import hashlib
import json
import re
import threading
import time
from dataclasses import replace

import pytest
from downloads import NEW, OLD, RANGE, members, once, refusing
from harness import wikiparq
from mock_site import FOLDER, Reply, checksums_path, dump_path
from small_dumps import Outcome, flipped, item, noisy_items, official, release, zstd

pytest_plugins = ["downloads"]


def uncompressed_members(entities):
    """A gzip file that takes many ranges, and is quick to make."""
    return members(official(entities))


ENTITIES = noisy_items(330, 20_000)
DUMP = uncompressed_members(ENTITIES)
LAST_RANGE = len(DUMP) // RANGE * RANGE
OTHER_ENTITIES = noisy_items(330, 20_000, seed=2)
SMALL = gzip.compress(official([item(1)]))
# Nothing but the published checksum covers the time in a member's header.
A_TIME = DUMP.index(DUMP[:8], 2 * RANGE) + 4


@pytest.fixture
def run(site, tmp_path):
    """Releases a source under its default name, which the caller expects to be `date`."""

    def run(source, *options, date=NEW, mirror=FOLDER, **how):
        store = tmp_path / "store"
        done = wikiparq("release", source, "--store", store, "--mirror", site.url + mirror, *options, **how)
        return Outcome(store / date, done.stdout, done.stderr)

    return run


def latest_name(outcome):
    return json.loads((outcome.folder.parent / "latest.json").read_text())["name"]


def came_true(condition, seconds=50):
    """Gives up before the client does, which is after a minute of silence."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


@pytest.mark.parametrize("source", ["latest", NEW, "2026-09-28", dump_path(NEW), f"{FOLDER}latest-all.json.gz"])
def test_each_way_to_name_a_dump_reads_the_dated_url(site, run, source):
    site.publish(OLD, SMALL)
    url = site.publish(NEW, DUMP)
    outcome = run(site.url + source if source.startswith("/") else source)
    outcome.assert_holds(ENTITIES)
    origin = outcome.manifest["source"]
    assert (origin["name"], origin["date"], len(origin["sha1"])) == (url, NEW, 40)
    assert {request.path for request in site.requests if ".json" in request.path} == {dump_path(NEW)}
    assert all(request.headers["user-agent"].startswith("wikiparq/") for request in site.requests)
    assert not list(outcome.folder.parent.glob("_work/*/source/*")), "the download was left behind"


def test_format_picks_the_file_and_a_mirror_may_be_given_by_its_root(site, run):
    site.publish(NEW, SMALL)
    site.publish(NEW, bz2.compress(official([item(2)])), "bz2")
    run("latest", "--format", "bz2", mirror="").assert_holds([item(2)])


FORMS = {
    "plain": official,
    "zstd": lambda entities: zstd(official(entities)),
    "one gzip member": lambda entities: gzip.compress(official(entities), 0),
    "indented": lambda entities: json.dumps(entities, indent=1).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_converts_from_a_url(site, tmp_path, form):
    site.files["/dump"] = FORMS[form](ENTITIES)
    release(tmp_path, site.url + "/dump").assert_holds(ENTITIES)


def test_a_redirect_is_followed(site, tmp_path):
    site.files["/new.json.gz"] = DUMP
    moved = Reply(302, headers={"Location": "/new.json.gz"})
    site.tamper = lambda request, reply: moved if request.path == "/old.json.gz" else None
    release(tmp_path, site.url + "/old.json.gz").assert_holds(ENTITIES)


def test_a_404_is_named_and_not_asked_again(site, tmp_path):
    release(tmp_path, site.url + "/absent.json.gz", expect=1).assert_refused(site.url + "/absent.json.gz", "404")
    assert len(site.requests) == 1


def test_an_empty_file_is_called_empty(site, tmp_path):
    site.files["/empty.json"] = b""
    release(tmp_path, site.url + "/empty.json", expect=1).assert_refused("empty.json", "no entities")


def test_a_403_is_named_and_not_asked_again(site, run):
    site.publish(NEW, SMALL)
    # As when a proxy takes the User-Agent out.
    site.tamper = lambda request, reply: site.reply_to(replace(request, headers={}))
    run("latest", expect=1).assert_refused(site.url, "403")
    assert len(site.requests) == 1


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_obeyed(site, run, status):
    site.tamper = once(2 * RANGE, lambda reply: Reply(status, headers={"Retry-After": "2"}))
    run(site.publish(NEW, DUMP)).assert_holds(ENTITIES)
    refused, repeated = (request.arrived for request in site.requests if request.start == 2 * RANGE)
    assert repeated - refused >= 2


def test_a_connection_that_is_cut_goes_on_from_its_last_byte(site, run):
    site.tamper = once(2 * RANGE, lambda reply: replace(reply, cut=12_345))
    run(site.publish(NEW, DUMP)).assert_holds(ENTITIES)
    assert (site.starts().count(2 * RANGE), site.starts().count(2 * RANGE + 12_345)) == (1, 1)


def ignoring_ranges(site, **manner):
    return lambda request, reply: replace(site.reply_to(replace(request, range=None)), **manner)


@pytest.mark.parametrize("tells_length", [True, False])
def test_a_server_that_ignores_ranges_is_read_once(site, tmp_path, tells_length):
    site.files["/dump.json.gz"], site.tamper = DUMP, ignoring_ranges(site, tells_length=tells_length)
    release(tmp_path, site.url + "/dump.json.gz").assert_holds(ENTITIES)
    assert len([request for request in site.requests if not request.range]) == 1


def test_a_server_that_ignores_ranges_and_hangs_up_is_read_again(site, run):
    def hang_up_once(request, reply):
        if request.path == dump_path(NEW) and not request.range:
            site.tamper = ignoring_ranges(site)
        return ignoring_ranges(site, cut=len(DUMP) // 2)(request, reply)

    site.tamper = hang_up_once
    outcome = run(site.publish(NEW, DUMP))
    outcome.assert_holds(ENTITIES)
    assert "trying again" in outcome.stderr


def test_a_server_that_does_not_tell_the_size_cannot_get_round_the_checksum(site, run):
    site.publish(NEW, SMALL)
    site.files[dump_path(NEW)], site.tamper = DUMP, ignoring_ranges(site, tells_length=False)
    run("latest", expect=1).assert_refused(dump_path(NEW), "checksum")


def test_a_file_that_changes_during_the_download_needs_a_restart(site, tmp_path):
    def change(request, reply):
        if len(site.requests) >= 4:
            site.files["/dump.json.gz"] = other

    other, url = uncompressed_members(OTHER_ENTITIES), site.url + "/dump.json.gz"
    site.files["/dump.json.gz"], site.tamper = DUMP, change
    assert len(other) == len(DUMP)
    release(tmp_path, url, expect=1).assert_refused("changed", "--restart")
    release(tmp_path, url, expect=1).assert_refused("changed", "--restart")
    release(tmp_path, url, "--restart").assert_holds(OTHER_ENTITIES)


def test_a_wrong_checksum_prevents_the_release(site, run):
    site.publish(NEW, SMALL)
    site.files[dump_path(NEW)] = DUMP
    run("latest", expect=1).assert_refused(dump_path(NEW), "SHA-1")


def test_a_byte_that_fails_its_crc_is_fetched_again_in_the_same_run(site, run):
    site.publish(NEW, DUMP)
    site.tamper = once(2 * RANGE, lambda reply: replace(reply, body=flipped(reply.body, A_TIME % RANGE + 500)))
    outcome = run("latest")
    outcome.assert_holds(ENTITIES)
    assert f"byte {A_TIME + 500} came wrong" in outcome.stderr
    assert site.starts().count(2 * RANGE) == 2


@pytest.fixture
def discarded(site, run):
    """A `latest` has failed on a wrong byte that only the published checksum covers."""

    def fail(at=A_TIME):
        site.publish(OLD, DUMP)
        site.files[dump_path(OLD)] = flipped(DUMP, at)
        outcome = run("latest", date=OLD, expect=1)
        outcome.assert_refused(dump_path(OLD), "SHA-1")
        site.files[dump_path(OLD)] = DUMP
        return outcome

    return fail


@pytest.mark.parametrize("at", [4, A_TIME], ids=["first megabyte", "later"])
@pytest.mark.parametrize("command", ["release", "resume"])
def test_a_failed_checksum_does_not_block_the_next_run(site, run, discarded, command, at):
    outcome = discarded(at)
    assert not list(outcome.folder.parent.rglob("*.parquet"))
    site.requests.clear()
    if command == "release":
        run("latest")
    else:
        wikiparq("resume", "--store", outcome.folder.parent)
    outcome.assert_holds(ENTITIES)
    assert site.sent() >= len(DUMP) and site.starts().count(2 * RANGE) == 1


def test_a_failed_checksum_does_not_block_a_dump_that_is_published_anew(site, run, discarded):
    discarded()
    site.withdraw(OLD)
    site.publish(OLD, SMALL)
    run("latest", date=OLD).assert_holds([item(1)])


@pytest.mark.parametrize("at", [4, A_TIME], ids=["first megabyte", "later"])
def test_a_failed_checksum_does_not_block_the_next_week(site, run, discarded, at):
    discarded(at)
    site.publish(NEW, SMALL)
    site.requests.clear()
    newest = run("latest")
    newest.assert_holds([item(1)])
    assert latest_name(newest) == NEW
    assert site.sent() < RANGE


BAD_DUMPS = {
    "a bad CRC": lambda: flipped(DUMP, A_TIME + 500),
    "a bad line": lambda: uncompressed_members([*ENTITIES[:200], b"{oops", *ENTITIES[200:]]),
    "no end": lambda: DUMP[:-50_000],
}


@pytest.mark.parametrize("fault", BAD_DUMPS)
def test_a_dump_that_stays_bad_does_not_hold_back_a_newer_one(site, run, fault):
    site.publish(OLD, BAD_DUMPS[fault]())
    bad = run("latest", date=OLD, expect=1)
    bad.assert_refused(dump_path(OLD))
    site.publish(NEW, SMALL)
    newest = run("latest")
    newest.assert_holds([item(1)])
    assert latest_name(newest) == NEW and f"{OLD} cannot be finished" in newest.stderr
    assert not (bad.folder / "manifest.json").exists()


def test_a_dump_that_is_still_being_written_is_passed_over(site, run):
    site.publish(OLD, SMALL)
    site.publish(NEW, DUMP[:RANGE], finished=False)
    # The checksum file is there, but only for the other format.
    site.publish(NEW, bz2.compress(official([item(2)])), "bz2")
    site.publish("20261005", DUMP[:RANGE], finished=False)
    run(NEW, "--format", "gz", expect=1).assert_refused(NEW, "still being written")
    run("latest", "--format", "gz", date=OLD).assert_holds([item(1)])
    run("latest").assert_holds([item(2)])
    assert not {dump_path(NEW), dump_path("20261005")} & {request.path for request in site.requests}


@pytest.mark.parametrize("source", ["latest", "20260929", NEW], ids=["latest", "the file's date", "the folder's date"])
def test_a_file_may_be_dated_later_than_its_folder(site, run, source):
    site.publish(OLD, gzip.compress(official([item(2)])))
    url = site.publish("20260929", SMALL, folder=NEW)
    # Most folders hold other things.
    site.files[f"{FOLDER}20260929/wikidata-20260929-truthy-BETA.nt.gz"] = SMALL
    site.files[f"{FOLDER}20260930/wikidata-20260930-lexemes.json.gz"] = SMALL
    outcome = run(source, date="20260929")
    outcome.assert_holds([item(1)])
    origin = outcome.manifest["source"]
    assert (origin["name"], origin["date"], origin["sha1"]) == (url, "20260929", hashlib.sha1(SMALL).hexdigest())


@pytest.mark.parametrize(
    ("larger", "is_bz2_finished", "taken"), [("gz", True, "bz2"), ("bz2", True, "gz"), ("gz", False, "gz")]
)
def test_the_smaller_finished_file_of_the_newest_dump_is_taken(site, run, larger, is_bz2_finished, taken):
    site.publish(OLD, bz2.compress(official([item(2)])), "bz2")
    entities = {extension: ENTITIES[: 2 if extension == larger else 1] for extension in ("gz", "bz2")}
    site.publish(NEW, gzip.compress(official(entities["gz"])))
    site.publish(NEW, bz2.compress(official(entities["bz2"])), "bz2", finished=is_bz2_finished)
    outcome = run("latest")
    outcome.assert_holds(entities[taken])
    assert outcome.manifest["source"]["name"] == site.url + dump_path(NEW, taken)


@pytest.mark.parametrize("source", ["latest", NEW])
def test_a_release_keeps_its_format_when_a_smaller_file_appears(site, run, source):
    url = site.publish(NEW, DUMP)
    site.tamper = refusing(LAST_RANGE)
    run(source, expect=1)
    site.tamper = lambda request, reply: None
    site.publish(NEW, bz2.compress(official([item(2)])), "bz2")
    outcome = run(source)
    outcome.assert_holds(ENTITIES)
    assert outcome.manifest["source"]["name"] == url and site.starts().count(RANGE) == 1
    assert "already released" in run(source).stdout


@pytest.mark.parametrize("source", ["latest", NEW])
@pytest.mark.parametrize("cause", ["404 Not Found", "is missing", "does not list it"])
def test_a_wrong_folder_a_missing_checksum_file_and_an_unfinished_dump_are_told_apart(site, run, source, cause):
    site.publish(NEW, SMALL, finished=cause == "404 Not Found")
    if cause == "does not list it":
        site.files[checksums_path(NEW)] = f"{'0' * 40}  wikidata-{NEW}-all.ttl.gz\n".encode()
    outcome = run(source, mirror="/wrong/" if cause == "404 Not Found" else FOLDER, expect=1)
    outcome.assert_refused(site.url, "--mirror" if cause == "404 Not Found" else f"wikidata-{NEW}-sha1sums.txt")
    assert [said for said in ("404 Not Found", "is missing", "does not list it") if said in outcome.stderr] == [cause]
    assert site.starts() == []


def test_a_date_without_a_dump_is_not_given_another(site, run):
    site.publish(OLD, SMALL)
    run("20260923", date=OLD, expect=1).assert_refused("20260923", "no such file")


@pytest.mark.parametrize("command", ["release", "resume"])
@pytest.mark.parametrize("given_by", ["option", "variable"])
def test_the_contact_is_in_the_user_agent(site, run, tmp_path, command, given_by):
    contact = "ada@example.org"
    options, env = (["--contact", contact], {}) if given_by == "option" else ([], {"WIKIPARQ_CONTACT": contact})
    site.publish(NEW, DUMP)
    if command == "release":
        run("latest", *options, env=env)
    else:
        site.tamper = refusing(LAST_RANGE)
        run("latest", expect=1)
        site.tamper, site.requests = lambda request, reply: None, []
        wikiparq("resume", "--store", tmp_path / "store", *options, env=env)
    [agent] = {request.headers["user-agent"] for request in site.requests}
    assert re.fullmatch(rf"wikiparq/\S+ \({contact}; .+\)", agent)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and contact.encode() in path.read_bytes()]


def test_a_site_without_dumps_says_so(site, run):
    run("latest", expect=1).assert_refused(site.url, "no finished")


def test_the_download_takes_three_connections_and_no_more(site, run):
    together = threading.Barrier(3, timeout=120)

    def gather(request, reply):
        if RANGE <= request.start <= 3 * RANGE:
            together.wait()

    site.publish(NEW, DUMP)
    site.tamper = gather
    run("latest", "--threads", 8).assert_holds(ENTITIES)
    assert site.most_connections == 3


def test_chunks_are_partitioned_before_the_download_ends(site, run, tmp_path):
    def hold_back(request, reply):
        if request.start == LAST_RANGE:
            overlapped.append(came_true(lambda: any(tmp_path.glob("store/_work/*/main/audit/labels/chunk_*"))))

    overlapped, site.tamper = [], hold_back
    run(site.publish(NEW, DUMP)).assert_holds(ENTITIES)
    assert overlapped == [True]


@pytest.mark.parametrize("command", ["release", "resume"])
def test_a_download_resumes(site, run, command):
    url = site.publish(NEW, DUMP)
    site.tamper = refusing(LAST_RANGE)
    outcome = run(url, expect=1)
    site.tamper = lambda request, reply: None
    if command == "release":
        run(url)
    else:
        wikiparq("resume", "--store", outcome.folder.parent)
    outcome.assert_holds(ENTITIES)
    assert (site.starts().count(RANGE), site.starts().count(LAST_RANGE)) == (1, 2)


def test_latest_that_is_already_released_downloads_nothing(site, run):
    site.publish(NEW, SMALL)
    run("latest")
    site.requests.clear()
    assert "already released" in run("latest").stdout
    assert site.starts() == []


@pytest.fixture
def unfinished(site, run):
    """An earlier `latest` broke off, and a newer dump has appeared since."""
    site.publish(OLD, DUMP)
    site.tamper = refusing(LAST_RANGE)
    outcome = run("latest", date=OLD, expect=1)
    site.tamper = lambda request, reply: None
    site.publish(NEW, SMALL)
    return outcome


def test_latest_finishes_an_unfinished_one_first(site, run, unfinished):
    site.withdraw(NEW)
    site.publish(NEW, DUMP)
    newest = run("latest")
    unfinished.assert_holds(ENTITIES)
    newest.assert_holds(ENTITIES)
    assert newest.stdout.index(f"Released {OLD}") < newest.stdout.index(f"Released {NEW}")
    assert latest_name(newest) == NEW


def test_an_unfinished_dump_that_the_site_has_dropped_does_not_block_latest(site, run, unfinished):
    site.withdraw(OLD)
    newest = run("latest")
    newest.assert_holds([item(1)])
    assert OLD in newest.stderr


def test_a_dry_run_reads_only_a_sample(site, run, tmp_path):
    url = site.publish(NEW, large := members(official(ENTITIES * 8), level=0, size=400_000))
    plan = run("latest", "--dry-run").stdout
    assert url in plan and "copy of the source" in plan and "the download takes" in plan
    assert site.sent() < len(large) / 3 and max(site.starts()) > len(large) / 2
    assert not (tmp_path / "store").exists()


def test_a_slow_download_shows_progress_on_standard_error(site, run):
    site.publish(NEW, DUMP)
    site.tamper = once(LAST_RANGE, lambda reply: time.sleep(3))
    outcome = run("latest")
    assert re.search(r"\d+%, .* left: fetch \d/7", outcome.stderr)
    assert "%" not in outcome.stdout and "\x1b" not in outcome.stderr


@pytest.mark.parametrize(
    ("step", "is_slow"),
    [("looking for the dump", lambda request: request.path == FOLDER), ("examining", lambda request: request.start)],
    ids=["listing", "sample"],
)
def test_a_slow_dry_run_says_what_it_is_doing(site, run, step, is_slow):
    def dawdle_once(request, reply):
        if is_slow(request):
            site.tamper = lambda request, reply: None
            time.sleep(3)

    site.publish(NEW, DUMP)
    site.tamper = dawdle_once
    outcome = run("latest", "--dry-run")
    assert step in outcome.stderr and step not in outcome.stdout


def test_credentials_are_sent_but_neither_shown_nor_stored(site, tmp_path):
    site.files["/dump.json.gz"] = DUMP
    outcome = release(tmp_path, site.url.replace("//", "//user:hunter2@") + "/dump.json.gz?token=hunter2")
    assert all("authorization" in request.headers for request in site.requests)
    assert "hunter2" not in outcome.stdout + outcome.stderr
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_part_of_a_dump_is_not_taken_for_the_dump_of_its_date(site, run, tmp_path):
    site.publish(NEW, DUMP)
    (head := tmp_path / f"wikidata-{NEW}-all-head.json.gz").write_bytes(SMALL)
    run(head)
    assert "--name" in run("latest", expect=1).stderr


def test_nothing_is_kept_that_was_made_from_bytes_that_are_fetched_again(site, run):
    """One bad byte changes a label in a chunk that succeeds, and another breaks the next chunk."""
    text = official(ENTITIES)
    site.publish(NEW, text)
    spoiled = bytearray(text[RANGE : 2 * RANGE])
    label = spoiled.index(b'"value":"', 100_000) + 9
    spoiled[label], spoiled[label + 300_000] = ord("!"), 0xFF
    site.tamper = once(RANGE, lambda reply: replace(reply, body=bytes(spoiled)))
    run("latest", "--chunk-size", "100KB").assert_holds(ENTITIES)
    assert site.starts().count(RANGE) == 2


def test_a_signed_url_needs_no_access_to_the_checksum(site, run):
    url = site.publish(NEW, SMALL)
    site.tamper = lambda request, reply: Reply(403) if request.path.endswith(".txt") else None
    outcome = run(f"{url}?signature=secret")
    outcome.assert_holds([item(1)])
    assert "checksum" in outcome.stderr and "secret" not in outcome.stderr
