"""A bad file gets a message that names the file, the place and the cause, and no release."""

import bz2
import gzip
import io
import json
import lzma
import random
import re
import resource
import shutil
import tarfile
import zipfile

import pytest
from harness import parquet_hashes, wikiparq
from small_dumps import (
    bzip2_blocks,
    convert,
    flipped,
    in_pieces,
    item,
    json_lines,
    line,
    noisy_items,
    official,
    release,
    statement,
    terms,
    zstd,
)

ENTITIES = noisy_items(60, 5000)
TEXT = official(ENTITIES)
GZIP, MEMBERS, BZIP2 = gzip.compress(TEXT), in_pieces(gzip.compress, TEXT, 20_000), bzip2_blocks(TEXT)
OFFICIAL_NAME = "wikidata-20260928-all.json.gz"
SKIP = "--skip-bad-lines"


def with_line(bad):
    return official([*ENTITIES[:40], bad, *ENTITIES[40:]])


def offset_in(message):
    return int(re.search(r"byte (\d+)", message)[1])


def with_bad_member(damage):
    members = [gzip.compress(TEXT[start : start + 20_000]) for start in range(0, len(TEXT), 20_000)]
    members[7] = damage(members[7])
    return b"".join(members)


BROKEN_STREAMS = {
    "gzip, cut": (GZIP[:-5000], "ends early"),
    "gzip, cut in its trailer": (GZIP[:-3], "ends early"),
    "gzip members, cut": (MEMBERS[:100_000], "ends early"),
    "gzip members, cut in a header": (MEMBERS + GZIP[:5], "ends early"),
    "gzip, CRC": (flipped(GZIP, -6), "CRC"),
    "gzip members, CRC": (with_bad_member(lambda member: flipped(member, -6)), "CRC"),
    "gzip members, data": (with_bad_member(lambda member: flipped(member, 5000)), "corrupt"),
    "gzip members, magic number": (with_bad_member(lambda member: flipped(member, 0)), "corrupt"),
    "gzip, then rubbish": (MEMBERS + b"<html>Bad gateway</html>", "corrupt"),
    "bzip2, cut": (BZIP2[:-20_000], "ends early"),
    "bzip2, cut in its first block": (BZIP2[:2000], "ends early"),
    "bzip2, cut in its trailer": (BZIP2[:-3], "ends early"),
    "bzip2, CRC of the first block": (flipped(BZIP2, 11), "CRC"),
    "bzip2, CRC of the stream": (flipped(BZIP2, -3), "CRC"),
    "bzip2, data": (flipped(BZIP2, len(BZIP2) // 2), "corrupt"),
    "zstd, cut": (zstd(TEXT)[:-5000], "ends early"),
    "zstd, then rubbish": (zstd(TEXT) + b"<html>Bad gateway</html>", "corrupt"),
}


@pytest.mark.parametrize("case", BROKEN_STREAMS)
@pytest.mark.parametrize("options", [(), (SKIP,)], ids=["strict", "skipping"])
def test_a_broken_stream_is_refused(tmp_path, case, options):
    data, cause = BROKEN_STREAMS[case]
    outcome = convert(tmp_path, data, *options, chunks=13, expect=1)
    outcome.assert_refused("dump.json: ", cause)
    assert offset_in(outcome.stderr) <= len(data)


BAD_LINES = {
    "text": (b"Connection reset by peer", "not JSON", None),
    "zeroes": (bytes(50), "not JSON", None),
    "a bare value": (b"42", "not an entity", None),
    "cut in a string": (b'{"id":"Q777","labels":{"en":{"value":"po', "inside a string", "Q777"),
    "a missing brace": (b'{"id":"Q777","labels":{}', "the line ends", "Q777"),
    "a trailing comma": (b'{"id":"Q777",}', "not JSON", "Q777"),
    "single quotes": (b"{'id':'Q777'}", "not JSON", None),
    "NaN": (b'{"id":"Q777","pageid":NaN}', "not JSON", "Q777"),
    "a bad number": (b'{"id":"Q777","pageid":1.}', "not JSON", "Q777"),
    "a bad escape": (b'{"id":"Q777","title":"\\x"}', "bad escape", "Q777"),
    "a raw tab": (b'{"id":"Q777","title":"a\tb"}', "control character", "Q777"),
    "bad JSON in an unknown field": (b'{"id":"Q777","novelty":[1 2]}', "not JSON", "Q777"),
    "Latin-1": (b'{"id":"Q777","title":"caf\xe9"}', "not valid UTF-8", "Q777"),
    "no id": (line({"type": "item", "labels": terms(fr="sans id")}), "no id", None),
    "an empty id": (b'{"id":""}', "no id", None),
    "a number for an id": (b'{"id":777}', "no id", None),
}


@pytest.mark.parametrize("case", BAD_LINES)
def test_a_bad_line_is_refused(tmp_path, case):
    bad, cause, entity = BAD_LINES[case]
    data = with_line(bad)
    outcome = convert(tmp_path, data, chunks=7, expect=1)
    outcome.assert_refused("dump.json: ", cause, SKIP, *([f"{entity}: "] if entity else []))
    assert 0 <= offset_in(outcome.stderr) - (data.index(b"\n" + bad + b",") + 1) <= len(bad) + 1


@pytest.mark.parametrize("compress", [gzip.compress, bzip2_blocks, zstd])
def test_a_bad_line_in_a_compressed_file_is_named(tmp_path, compress):
    outcome = convert(tmp_path, compress(with_line(b'{"id":"Q777",}')), chunks=7, expect=1)
    outcome.assert_refused("dump.json: byte ", "Q777: not JSON")


CUT_SHORT = {
    "official": TEXT[:-1000],
    "one line": json.dumps(ENTITIES).encode()[:-1000],
    "indented": json.dumps(ENTITIES, indent=2).encode()[:-1000],
    "API reply": json.dumps({"entities": {entity["id"]: entity for entity in ENTITIES}}).encode()[:-1000],
}


@pytest.mark.parametrize("form", CUT_SHORT)
def test_a_last_entity_that_is_cut_in_the_middle_is_refused(tmp_path, form):
    outcome = convert(tmp_path, CUT_SHORT[form], chunks=7, expect=1)
    outcome.assert_refused("dump.json: ", "Q60: the ", " ends ")
    assert offset_in(outcome.stderr) == len(CUT_SHORT[form])


@pytest.mark.parametrize("text", [TEXT[:-2], TEXT[2:], TEXT[2:-2]], ids=["closing", "opening", "both"])
def test_an_official_dump_must_have_its_brackets(tmp_path, text):
    outcome = convert(tmp_path, gzip.compress(text), SKIP, file=OFFICIAL_NAME, expect=1)
    outcome.assert_refused(OFFICIAL_NAME, "bracket")


def archive(kind):
    packed = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(packed, "w") as file:
            file.writestr("dump.json", TEXT)
    else:
        with tarfile.open(fileobj=packed, mode="w:gz") as file:
            member = tarfile.TarInfo("dump.json")
            member.size = len(TEXT)
            file.addfile(member, io.BytesIO(TEXT))
    return packed.getvalue()


NOT_DUMPS = {
    "empty": (b"", "no entities"),
    "blank": (b" \n\n", "no entities"),
    "an empty list": (b"[\n]\n", "no entities"),
    "an empty gzip file": (gzip.compress(b""), "no entities"),
    "an empty API reply": (b'{"entities":{"Q404":{"id":"Q404","missing":""}}}', "no entities"),
    "Turtle": (gzip.compress(b"@prefix wd: <http://www.wikidata.org/entity/> .\n"), "RDF"),
    "N-Triples": (bz2.compress(b'<http://www.wikidata.org/entity/Q1> <http://schema.org/name> "a" .\n'), "RDF"),
    "XML": (bz2.compress(b'<mediawiki xml:lang="en">\n  <text>{"id":"Q1"}</text>\n</mediawiki>\n'), "XML"),
    "HTML": (b"<!DOCTYPE html>\n<title>404</title>\n", "HTML"),
    "CSV": (b"id,label\nQ1,universe\n", "not JSON"),
    "zip": (archive("zip"), "zip archive"),
    "tar": (archive("tar"), "tar archive"),
    "xz": (lzma.compress(TEXT[:100]), "xz"),
    "gzip twice": (gzip.compress(GZIP), "compressed twice"),
}


@pytest.mark.parametrize("case", NOT_DUMPS)
def test_what_is_no_dump_is_called_what_it_is(tmp_path, case):
    data, cause = NOT_DUMPS[case]
    convert(tmp_path, data, SKIP, expect=1).assert_refused("dump.json: ", cause)


def test_a_missing_file_is_named(tmp_path):
    release(tmp_path, tmp_path / "absent.json", expect=1).assert_refused("absent.json", "No such file")


def nested(depth):
    """An entity in which `depth` brackets are open at once, its own among them."""
    return b'{"id":"Q777","novelty":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


def with_languages(number, languages):
    return item(number, labels=terms(**dict.fromkeys(languages, "a")))


PAST_LIMITS = {
    "nesting": ([nested(129)], "deeper than the limit of 128"),
    "endless nesting": ([nested(1_000_000)], "deeper than the limit of 128"),
    "a long key": ([with_languages(777, ["é" * 32 + "x"])], "longer than the limit of 64 bytes"),
    "keys in one entity": ([with_languages(777, (f"k{key}" for key in range(20_001)))], "limit of 20,000 keys"),
    "keys over many chunks": (
        [with_languages(700 + part, (f"k{part}-{key}" for key in range(2001))) for part in range(10)],
        "limit of 20,000 keys",
    ),
}


@pytest.mark.parametrize("case", PAST_LIMITS)
def test_a_limit_is_refused_by_name_and_is_not_skipped(tmp_path, case):
    entities, cause = PAST_LIMITS[case]
    convert(tmp_path, official([item(1), *entities]), SKIP, chunks=5, expect=1).assert_refused(cause)


def test_what_is_just_within_the_limits_converts(tmp_path):
    outcome = convert(tmp_path, official([nested(128), with_languages(1, ["é" * 32])]))
    assert len(outcome.rows("labels", "é" * 32)) == len(outcome.unmapped()) == 1


@pytest.mark.parametrize("start", [b"", line(item(1)) + b",\n"], ids=["first", "later"])
@pytest.mark.parametrize("source", ["file", "pipe"])
def test_an_endless_line_is_refused_within_2_gb(tmp_path, start, source):
    def cap_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (2_000_000_000,) * 2)

    # 10 GB of text, in many members only because that is quicker to make.
    data = gzip.compress(b"[\n" + start + b'{"id":"Q2","title":"') + gzip.compress(b"a" * 10_000_000) * 1000
    if source == "file":
        outcome = convert(tmp_path, data, SKIP, "--threads", 2, expect=1, preexec_fn=cap_memory)
    else:
        outcome = release(tmp_path, "-", SKIP, "--threads", 2, input=data, expect=1, preexec_fn=cap_memory)
    outcome.assert_refused("byte ", "limit of 256 MB")


def test_skipped_lines_are_kept_and_counted_and_leave_no_rows(tmp_path):
    bad_lines = [bad for bad, _, _ in BAD_LINES.values()]
    mixed = [entry for pair in zip(ENTITIES, bad_lines) for entry in pair]
    outcome = convert(tmp_path, json_lines(mixed), SKIP, chunks=7)
    outcome.assert_holds(ENTITIES[: len(bad_lines)])
    assert [row[1:] for row in outcome.unmapped()] == [("bad_line", bad.decode(errors="replace")) for bad in bad_lines]
    assert outcome.counts["bad_lines"] == len(bad_lines)
    assert f"skipped and kept in unmapped: {len(bad_lines)}" in outcome.stdout


def test_a_first_line_that_is_cut_can_be_skipped(tmp_path):
    outcome = convert(tmp_path, TEXT[1000:], SKIP, chunks=7)
    outcome.assert_holds(ENTITIES[1:])
    assert outcome.counts["bad_lines"] == 1


@pytest.mark.parametrize("indent", [None, 2])
def test_a_missing_bracket_between_entities_that_share_lines_is_not_skipped(tmp_path, indent):
    broken = json.dumps(item(2), indent=indent)[:-1]
    text = f"[{json.dumps(item(1), indent=indent)}, {broken}, {json.dumps(item(3), indent=indent)}, {{}}, ".encode()
    convert(tmp_path, text + b'{"id": "Q4"}', SKIP, expect=1).assert_refused("never closes")


def test_skipping_makes_no_entities_of_the_parts_of_a_broken_one(tmp_path):
    broken = item(777, claims={"P1": [statement("P1", word, id=f"Q777${word}") for word in ("a", "b", "c")]})
    text = json.dumps([item(1), broken, item(2)], indent=2).replace('"Q777$a"', '"Q777$a')
    convert(tmp_path, text.encode(), SKIP).assert_holds([item(1), item(2)])


def sidecars(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("store/_work/r/main/audit/labels/*.parquet")}


@pytest.mark.parametrize("command", ["release", "resume"])
def test_skipping_resumes_a_run_that_failed(tmp_path, command):
    data = with_line(b"oops")
    failed = convert(tmp_path, data, "--threads", 1, chunks=7, expect=1)
    done = sidecars(tmp_path)
    if command == "release":
        convert(tmp_path, data, SKIP, chunks=7)
    else:
        wikiparq("resume", "--store", tmp_path / "store", SKIP)
    failed.assert_holds(ENTITIES)
    assert failed.counts["bad_lines"] == 1
    assert done and done.items() <= sidecars(tmp_path).items(), "finished chunks were done again"


def test_a_source_that_changed_since_the_plan_needs_a_restart(tmp_path):
    convert(tmp_path, with_line(b"oops"), chunks=7, expect=1)
    mended = with_line(b"    ")
    convert(tmp_path, mended, chunks=7, expect=1).assert_refused("changed", "--restart")
    assert "has changed" in wikiparq("resume", "--store", tmp_path / "store", SKIP, expect=1).stderr
    convert(tmp_path, mended, "--restart", chunks=7).assert_holds(ENTITIES)


class TestStandardInput:
    # A pipe is known by its first megabyte, so what differs here comes after that.
    entities = noisy_items(300, 5000)
    text = official(entities)
    other = text.replace(b'"Q280"', b'"Q999"')

    def pipe(self, folder, data, *options, **how):
        return release(folder, "-", "--chunk-size", "100kB", *options, input=data, **how)

    def test_a_pipe_that_broke_resumes(self, tmp_path):
        whole = in_pieces(lambda text: gzip.compress(text, 0), self.text, 50_000)
        self.pipe(tmp_path, whole[:-60_000], expect=1).assert_refused("ends early")
        self.pipe(tmp_path, whole).assert_holds(self.entities)

    def test_a_pipe_that_ended_in_a_line_was_another_source(self, tmp_path):
        self.pipe(tmp_path, self.text[:-60_000], expect=1).assert_refused("the line ends")
        self.pipe(tmp_path, self.text, expect=1).assert_refused("--restart")
        self.pipe(tmp_path, self.text, "--restart").assert_holds(self.entities)

    def test_skipping_resumes_only_the_same_content(self, tmp_path):
        self.pipe(tmp_path, self.text + b"oops\n", expect=1).assert_refused("not JSON")
        self.pipe(tmp_path, self.other + b"oops\n", SKIP, expect=1).assert_refused("changed")
        self.pipe(tmp_path, self.text + b"oops\n", SKIP).assert_holds(self.entities)

    def test_other_content_is_not_taken_for_the_finished_release(self, tmp_path):
        before = parquet_hashes(self.pipe(tmp_path, self.text).folder)
        for other in (TEXT, self.other, self.text + line(item(999))):
            assert "--name" in self.pipe(tmp_path, other, expect=1).stderr
        assert parquet_hashes(self.pipe(tmp_path, self.text).folder) == before

    def test_nothing_is_refused(self, tmp_path):
        self.pipe(tmp_path, b"", expect=1).assert_refused("no entities")


def test_a_store_without_room_is_refused_with_the_filters_that_would_fit(tmp_path):
    noise = random.Random(1)
    entities = (item(n, claims={"P1": [statement("P1", noise.randbytes(10_000).hex())]}) for n in range(1, 1800))
    source = tmp_path / "huge.json"
    with source.open("wb") as file:
        # Only the start is sampled, so the rest can be a hole that takes no room.
        file.write(official(entities))
        file.truncate(4 * shutil.disk_usage(tmp_path).free)
    try:
        release(tmp_path, source, expect=1).assert_refused("not enough space", "would fit", "--tables labels")
        assert not list(tmp_path.glob("store/**/plan"))
        assert "it does not fit" in release(tmp_path, source, "--dry-run").stdout
    finally:
        source.unlink()
