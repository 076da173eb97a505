"""A source that is edited without changing its size, between a stop and a rerun, is never published half old."""

import gzip
import os

import pytest
from operating import Store, stamps
from small_dumps import Outcome, in_pieces, official
from stores import contents

pytest_plugins = ["servers"]

CHUNK = 3_000_000
OPTIONS = ("--chunk-size", CHUNK)
# Blanks make the file larger than its samples, at little cost. Each entity's label comes after its blanks.
ENTITIES = [b'{"id":"Q%d",%s"labels":{"en":{"value":"old"}}}' % (n, b" " * 10_000) for n in range(1, 1301)]
TEXT = official(ENTITIES)
# These are all between the samples.
IN_THE_FIRST_CHUNK, IN_THE_LAST_LINE_OF_THE_FIRST_CHUNK, IN_THE_LAST_CHUNK = 500_000, CHUNK, 12_400_000
FORMS = {
    "plain": lambda text: text,
    "gzip": lambda text: in_pieces(lambda piece: gzip.compress(piece, 0, mtime=0), text, 100_000),
}


def edited(after):
    return TEXT[:after] + TEXT[after:].replace(b'"old"', b'"new"', 1)


def rewrite(path, data):
    """The file gets a later time, however coarse its file system's clock is."""
    later = path.stat().st_mtime + 60
    path.write_bytes(data)
    os.utime(path, (later, later))


def stop_early(store, source, **options):
    """As if it were killed after two chunks."""
    store("partition", source, *OPTIONS, **options)
    for record in (store.work / "state").iterdir():
        if record.name not in ("plan", "partition-0", "partition-1"):
            record.unlink()


def new_labels(store):
    rows = Outcome(store.published, "", "").rows("labels", "en")
    assert len(rows) == len(ENTITIES)
    return sum(row["value"] == "new" for row in rows)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def source(tmp_path):
    (tmp_path / "dump.json").write_bytes(TEXT)
    return tmp_path / "dump.json"


@pytest.mark.parametrize(
    ("form", "place"),
    [("plain", IN_THE_FIRST_CHUNK), ("plain", IN_THE_LAST_LINE_OF_THE_FIRST_CHUNK), ("gzip", IN_THE_FIRST_CHUNK)],
)
def test_an_edit_of_what_a_finished_chunk_read_needs_a_restart(store, source, form, place):
    source.write_bytes(FORMS[form](TEXT))
    stop_early(store, source)
    (store.work / "state/partition-1").unlink()
    rewrite(source, FORMS[form](edited(place)))
    # The second round shows that a refusal is not forgotten.
    for command in [("release", source, *OPTIONS), ("resume",)] * 2:
        assert "--restart" in store(*command, expect=1).stderr
    assert not (store.published / "manifest.json").exists()
    store("release", source, *OPTIONS, "--restart")
    assert new_labels(store) == 1


def test_an_edit_of_what_has_not_been_read_is_published(store, source):
    stop_early(store, source)
    rewrite(source, edited(IN_THE_LAST_CHUNK))
    store("resume")
    assert new_labels(store) == 1


def test_a_promoted_release_is_not_taken_for_that_of_an_edited_source(store, source):
    store("release", source, *OPTIONS)
    rewrite(source, TEXT)
    assert store("release", source, *OPTIONS).stdout.startswith("Released r")
    before = contents(store.published)
    rewrite(source, edited(IN_THE_LAST_CHUNK))
    refusal = store("release", source, *OPTIONS, expect=1).stderr
    assert "changed" in refusal and "--name" in refusal
    assert contents(store.published) == before


def test_another_file_with_the_same_size_and_time_is_compared_too(store, source, tmp_path):
    stop_early(store, source)
    other = tmp_path / "other.json"
    other.write_bytes(edited(IN_THE_FIRST_CHUNK))
    os.utime(other, ns=(source.stat().st_atime_ns, source.stat().st_mtime_ns))
    assert "--restart" in store("release", other, *OPTIONS, expect=1).stderr


@pytest.mark.parametrize("form", FORMS)
def test_a_touched_and_moved_file_resumes(store, source, tmp_path, form):
    source.write_bytes(FORMS[form](TEXT))
    stop_early(store, source)
    done = stamps(store.work, "partition-*")
    rewrite(source, source.read_bytes())
    store("release", source.rename(tmp_path / "moved.json"), *OPTIONS)
    assert done.items() < stamps(store.work, "partition-*").items()
    assert new_labels(store) == 0


def test_an_edited_object_needs_a_restart_and_resumes_once_it_is_put_back(store, bucket):
    stop_early(store, bucket.write("dump.json", TEXT), env=bucket.env)
    bucket.write("dump.json", edited(IN_THE_FIRST_CHUNK))
    assert "--restart" in store("resume", env=bucket.env, expect=1).stderr
    bucket.write("dump.json", TEXT)
    store("resume", env=bucket.env)
    assert new_labels(store) == 0
