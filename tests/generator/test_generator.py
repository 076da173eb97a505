"""generate-dump against wikiparq. Each counts rows in its own way, so agreement checks both."""

import gzip
import hashlib
import json
import subprocess
from collections import Counter
from contextlib import contextmanager
from urllib.request import Request, urlopen

import pytest
from harness import BINARIES, assert_matches_model, wikiparq

GENERATOR = BINARIES / "generate-dump"
DATE = "20260928"
# Few entities, since every language and site costs files.
REAL = ("--entities", 1000, "--member-mb", 0.1)
SMALL = ("--entities", 3000, "--shape", "small")


def generate(*arguments):
    return subprocess.run([GENERATOR, "write", *map(str, arguments)], stdout=subprocess.PIPE, check=True).stdout


def entities(text):
    return {entity["id"]: entity for entity in json.loads(text)}


@contextmanager
def serving(*arguments):
    with subprocess.Popen([GENERATOR, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


@pytest.fixture
def counts(tmp_path):
    return tmp_path / "counts.json"


@pytest.fixture
def release_as_counted(tmp_path, counts):
    """Releases a source, compares the manifest with the generator's counts, and returns the release's folder."""

    def release(*arguments, **options):
        wikiparq("release", *arguments, "--store", tmp_path, "--name", "made", **options)
        manifest, expected = json.loads((tmp_path / "made/manifest.json").read_text()), json.loads(counts.read_text())
        rows = {"main": Counter(), "scholar": Counter()}
        assert not manifest["unmapped"]
        for file in manifest["files"]:
            if file["table"] != "claims_labels":
                rows[file["set"]][file["table"]] += file["rows"]
        assert rows == {name: Counter(tables) for name, tables in expected["rows"].items()}
        assert manifest["counts"]["entities"] == expected["entities"]
        assert manifest["counts"]["json_bytes"] == expected["json_bytes"]
        return tmp_path / "made"

    return release


@pytest.mark.parametrize("shape", [REAL, SMALL], ids=["real", "small"])
def test_a_gzip_file_gives_the_counted_rows_and_the_models_values(shape, tmp_path, counts, release_as_counted):
    dump = tmp_path / "dump.json.gz"
    generate(dump, *shape, "--counts", counts)
    assert hashlib.sha1(dump.read_bytes()).hexdigest() == json.loads(counts.read_text())["sha1"]
    assert_matches_model(dump, release_as_counted(dump))


def test_a_pipe_gives_the_counted_rows(counts, release_as_counted):
    release_as_counted("-", input=generate("-", *REAL, "--counts", counts))


def test_a_served_dump_gives_the_counted_rows(counts, release_as_counted):
    with serving("serve", *REAL, "--counts", counts) as site:
        release = release_as_counted("latest", "--mirror", site)
    source = json.loads((release / "manifest.json").read_text())["source"]
    assert (source["date"], source["sha1"]) == (DATE, json.loads(counts.read_text())["sha1"])


@pytest.mark.parametrize("is_stored", [False, True])
def test_served_ranges_are_those_of_the_file(is_stored, tmp_path):
    dump = tmp_path / "dump.json.gz"
    generate(dump, *REAL)
    data = dump.read_bytes()
    ranges = {"0-0": data[:1], "5-700000": data[5:700001], "900000-": data[900000:], "-40": data[-40:]}
    with serving(*(("serve-file", dump) if is_stored else ("serve", *REAL))) as site:
        for asked, expected in ranges.items():
            request = Request(f"{site}{DATE}/wikidata-{DATE}-all.json.gz", headers={"Range": f"bytes={asked}"})
            with urlopen(request) as reply:
                assert (reply.status, reply.read()) == (206, expected)


def test_the_json_depends_on_the_seed_and_not_on_members_or_threads():
    plain = generate("-", "--entities", 2000, "--threads", 1)
    assert plain != generate("-", "--entities", 2000, "--seed", 2)
    packed = [generate("-", "--gzip", "--entities", 2000, "--member-mb", mb, "--threads", 3) for mb in (0.01, 70)]
    assert packed[0] != packed[1]
    assert [gzip.decompress(data) for data in packed] == [plain, plain]


def test_edits_keep_the_ids_and_change_every_entity():
    old, new = (entities(generate("-", *SMALL, "--edits", edits)) for edits in (0, 1))
    assert list(old) == list(new) and len(old) == 3000
    for entity_id, entity in old.items():
        assert new[entity_id]["lastrevid"] > entity["lastrevid"]
        assert new[entity_id]["labels"] != entity["labels"]
