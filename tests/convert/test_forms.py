"""Every ordinary way of saving a dump gives the tables of the clean one."""

import bz2
import codecs
import gzip
import json
import random
import re
import shutil

import pytest
from harness import QUIRKS, assert_matches_model, parquet_hashes
from small_dumps import (
    bzip2_blocks,
    convert,
    gzip_with_extra,
    in_pieces,
    item,
    json_lines,
    line,
    noisy_items,
    official,
    release,
    statement,
    zstd,
)

TEXT = QUIRKS.read_bytes()
ENTITIES = json.loads(TEXT)
LINES = TEXT.splitlines(keepends=True)
BY_ID = {entity["id"]: entity for entity in ENTITIES}


def saved(value, **style):
    return json.dumps(value, **style).encode()


def rewritten(change):
    """The dump, with `change` applied to each of its objects."""
    return official(json.loads(TEXT, object_hook=change))


def backwards(members):
    # The order of properties is data.
    return members if any(name.startswith("P") for name in members) else dict(reversed(members.items()))


def utf16(text, byte_order):
    return ("\ufeff" + text.decode().replace("\n", "\r\n")).encode(f"utf-16-{byte_order}")


def official_members():
    """The brackets and the commas between entities are members of their own."""
    pieces = [b"[\n", *(piece for entity in ENTITIES for piece in (line(entity), b",\n"))]
    return b"".join(map(gzip.compress, [*pieces[:-1], b"\n]\n"]))


FORMS = {
    "plain": TEXT,
    "gzip": gzip.compress(TEXT),
    "gzip, official members": official_members(),
    "gzip, members cut anywhere": in_pieces(gzip.compress, TEXT, 211),
    "gzip, empty members": in_pieces(lambda text: gzip.compress(text) + gzip.compress(b""), TEXT, 997),
    "gzip, padded with zeroes": in_pieces(gzip.compress, TEXT, 997) + bytes(1024),
    "bzip2": bz2.compress(TEXT),
    "bzip2, streams cut anywhere": in_pieces(bz2.compress, TEXT, 211),
    "bzip2, empty streams": in_pieces(lambda text: bz2.compress(b"") + bz2.compress(text), TEXT, 997),
    "zstd": zstd(TEXT),
    "zstd, frames cut anywhere": in_pieces(zstd, TEXT, 211),
    "zstd, skippable frame first": b"\x50\x2a\x4d\x18\x04\x00\x00\x00skip" + zstd(TEXT),
    "JSON Lines": json_lines(ENTITIES),
    "JSON Lines, no last newline": json_lines(ENTITIES).rstrip(),
    "as grep leaves it": b"".join(line(entity) + b",\n" for entity in ENTITIES),
    "as tail leaves it": b"".join(LINES[1:]),
    "commas first": b"[" + b"\n,".join(map(line, ENTITIES)) + b"\n]",
    "two dumps in a row": official(ENTITIES[:5]) + official(ENTITIES[5:]),
    "one line": saved(ENTITIES),
    "indented": saved(ENTITIES, indent=2),
    "indented by nothing": saved(ENTITIES, indent=0),
    "indented, gzip": gzip.compress(saved(ENTITIES, indent="\t")),
    "as jq leaves it": b"\n".join(saved(entity, indent=2) for entity in ENTITIES),
    "entities back to back": b"".join(map(line, ENTITIES)),
    "API reply": saved({"entities": BY_ID, "success": 1}),
    "API reply, indented": saved({"warnings": {"main": {"*": "a } b"}}, "entities": BY_ID}, indent=4),
    "API reply on each line": json_lines({"entities": {id: entity}} for id, entity in BY_ID.items()),
    "byte order mark": codecs.BOM_UTF8 + TEXT,
    "byte order mark, gzip": gzip.compress(codecs.BOM_UTF8 + TEXT),
    "byte order mark, indented": codecs.BOM_UTF8 + saved(ENTITIES, indent=2),
    "UTF-16LE": utf16(TEXT, "le"),
    "UTF-16BE, indented": utf16(saved(ENTITIES, indent=2, ensure_ascii=False), "be"),
    "CRLF": TEXT.replace(b"\n", b"\r\n"),
    "blank lines": b"\n" + TEXT.replace(b"\n", b"\n\n \t\n"),
    "UTF-8 and spaces": official(saved(entity, ensure_ascii=False) for entity in ENTITIES),
    "escapes in names": TEXT.replace(b'"id"', b'"\\u0069d"').replace(b'"en"', b'"e\\u006E"'),
    "keys backwards": rewritten(backwards),
    "[] for an empty map": rewritten(lambda members: members or []),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    outcome = release(tmp_path_factory.mktemp("clean"), QUIRKS)
    assert_matches_model(QUIRKS, outcome.folder)
    return outcome.tables()


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_clean_tables(tmp_path, clean, form):
    # The file is always called dump.json, so only its bytes can tell what it is.
    outcome = convert(tmp_path, FORMS[form], chunks=23)
    assert outcome.tables() == clean
    assert outcome.counts["superseded_entities"] == 0, "a line was read twice"
    assert not outcome.counts["bracket_never_closed"]


@pytest.mark.parametrize("form", ["plain", "gzip, official members", "bzip2", "zstd", "UTF-16LE", "API reply"])
def test_standard_input_gives_the_clean_tables(tmp_path, clean, form):
    assert release(tmp_path, "-", "--chunk-size", 100, input=FORMS[form]).tables() == clean


def test_a_pipe_that_is_given_by_its_path(tmp_path, clean):
    assert release(tmp_path, "/dev/stdin", input=TEXT).tables() == clean


@pytest.mark.parametrize("compress", [None, gzip.compress, bz2.compress], ids=["plain", "gzip", "bzip2"])
def test_a_boundary_at_every_byte(tmp_path, compress):
    entities = [{"id": f"Q{number}"} for number in (1, 2, 3)]
    data = in_pieces(compress, official(entities), 15) if compress else official(entities)
    outcome = convert(tmp_path, data, chunks=len(data) + 1)
    outcome.assert_holds(entities)
    assert outcome.counts["superseded_entities"] == 0


def test_bzip2_blocks_that_start_at_any_bit(tmp_path):
    entities = noisy_items(400, 3000)
    outcome = convert(tmp_path, bzip2_blocks(official(entities)), chunks=31)
    outcome.assert_holds(entities)
    assert outcome.counts["superseded_entities"] == 0


DECOYS = {
    "the magic number alone": b"\x1f\x8b\x08\x00" * 40,
    "a member with entities": gzip.compress(json_lines(item(number) for number in range(7001, 7004))),
    "a member with bad lines": gzip.compress(b"not\nJSON\nat all\n"),
}


@pytest.mark.parametrize("decoy", DECOYS)
@pytest.mark.parametrize("options", [(), ("--skip-bad-lines",)], ids=["strict", "skipping"])
def test_what_only_looks_like_a_gzip_member_is_not_read(tmp_path, clean, decoy, options):
    extra = b"." * 300 + DECOYS[decoy] + b"." * 300
    data = in_pieces(lambda text: gzip_with_extra(text, extra), TEXT, 2500)
    assert gzip.decompress(data) == TEXT
    assert convert(tmp_path, data, *options, chunks=23).tables() == clean


def test_the_first_lines_of_a_dump_convert_with_a_remark(tmp_path):
    outcome = convert(tmp_path, b"".join(LINES[:8]), chunks=5)
    outcome.assert_holds(ENTITIES[:7])
    assert outcome.counts["bracket_never_closed"]
    assert "bracket never closed" in outcome.stdout


@pytest.mark.parametrize("indent", [None, 2])
def test_one_entity_alone(tmp_path, indent):
    convert(tmp_path, saved(BY_ID["Q25"], indent=indent), chunks=7).assert_holds([BY_ID["Q25"]])


def test_an_id_that_the_api_does_not_know_is_no_entity(tmp_path):
    outcome = convert(tmp_path, saved({"entities": {"Q1": item(1), "Q404": {"id": "Q404", "missing": ""}}}))
    outcome.assert_holds([item(1)])
    assert outcome.unmapped() == [("Q404", "missing", "")]


def test_the_statements_of_mediainfo_are_claims(tmp_path):
    media = {"type": "mediainfo", "id": "M1", "statements": {"P1": [statement("P1", "a pond")]}}
    outcome = convert(tmp_path, json_lines([media]))
    outcome.assert_holds([media])
    assert (len(outcome.rows("claims")), outcome.unmapped()) == (1, [])


def test_an_entity_of_30_mb_over_many_bzip2_blocks_and_chunks(tmp_path):
    noise = random.Random(1)
    statements = [statement("P1", noise.randbytes(1500).hex()) for _ in range(10_000)]
    entities = [item(1), item(2, claims={"P1": statements}), item(3)]
    assert len(line(entities[1])) > 30_000_000
    outcome = convert(tmp_path, bzip2_blocks(official(entities)), chunks=12)
    outcome.assert_holds(entities)
    assert outcome.counts["superseded_entities"] == 0


def test_lone_surrogates_are_replaced_and_counted(tmp_path):
    labels = {
        "a\ud800b": "a\ufffdb",
        "\udc00": "\ufffd",
        "end\ud83d": "end\ufffd",
        "\ud83d\U0001f600": "\ufffd\U0001f600",
        "\ud83d\u00e9": "\ufffd\u00e9",
        "\ude00\ud83d": "\ufffd\ufffd",
        "\\ud800": "\\ud800",
    }
    entities = [item(number, label) for number, label in enumerate(labels, 1)]
    outcome = convert(tmp_path, official([*entities, item(9, novelty="\ud800")]), chunks=5)
    assert [row["value"] for row in outcome.rows("labels", "en")] == [*labels.values(), "a label"]
    assert outcome.unmapped() == [("Q9", "novelty", "\ufffd")]
    assert outcome.counts["lone_surrogates"] == 8
    assert "U+FFFD: 8" in outcome.stdout


def test_a_moved_file_is_the_same_source(tmp_path):
    before = parquet_hashes(release(tmp_path, QUIRKS).folder)
    moved = shutil.copy(QUIRKS, tmp_path / "moved.json")
    assert parquet_hashes(release(tmp_path, moved).folder) == before


def test_a_dry_run_prints_the_plan_and_writes_nothing(tmp_path):
    data = official(noisy_items(1000, 4000))
    plan = convert(tmp_path, data, "--dry-run", chunks=7).stdout
    assert "7 chunks" in plan
    assert not (tmp_path / "store").exists()
    estimated = float(re.search(r"release +([\d.]+) MB", plan)[1]) * 1e6
    published = sum(file["size"] for file in convert(tmp_path, data, chunks=7).manifest["files"])
    assert published / 3 < estimated < published * 3


@pytest.mark.parametrize("file", ["edits-2019.ndjson.bz2", "head-2015.json.bz2"])
def test_a_real_dump_matches_the_model(tmp_path, real_data, file):
    outcome = release(tmp_path, real_data / file, "--chunk-size", "200kB")
    assert_matches_model(real_data / file, outcome.folder)


@pytest.mark.parametrize("file", ["Q42-entitydata.json", "lexeme-L1883.json", "mediainfo.json"])
def test_every_value_of_a_real_entity_is_in_a_table_or_unmapped(tmp_path, real_data, file):
    document = json.loads((real_data / file).read_text())
    (entity,) = document["entities"].values() if "entities" in document else [document]
    outcome = release(tmp_path, real_data / file)
    outcome.assert_holds([entity])
    kept = {leaf for rows in outcome.tables().values() for leaf in leaves(rows)}
    kept |= set(leaves([value for _, _, value in outcome.unmapped()]))
    assert set(leaves(entity)) - kept <= {None}


def leaves(value):
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from leaves(inner)
    else:
        yield value


def test_whole_numbers_may_be_written_as_floats(tmp_path):
    outcome = convert(tmp_path, official([item(1, pageid=12.0, ns=0.0, lastrevid=2e9)]))
    outcome.assert_holds([item(1, pageid=12, ns=0, lastrevid=2_000_000_000)])
