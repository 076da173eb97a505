"""The bytes that a job writes may change only with the protocol version.

Two workers of one version may do the same job at once. Either's file may be the one that stays, while the other's
checksums are the ones on record.
"""

import hashlib
import re

import pytest
from harness import QUIRKS, ROOT
from operating import Store

# Add a line for each new version. Never edit that of a version which workers may be running.
DIGESTS = {
    3: "511c90cd0c78079a58997fcea704b3ad8d27d406bc9406b4f0494587de36a4de",
}

VERSION_FILE = "proto/src/lib.rs"
# Several chunks and groups, and several parts of a key.
SMALL_SIZES = ("--chunk-size", "2KB", "--part-size", "200B")
# The paths in these are relative to the store. The ledger is left out, because it holds times and process names.
ENDINGS = (".parquet", ".runs", ".sidecar")
# The quirks lack a repeated id and a value without a column, and jobs write files for both.
REPEAT = b'{"type":"item","id":"Q9","lastrevid":2500000001,"novelty":[1,{"a":null}]},\n'


def protocol_version():
    return int(re.search(r"const PROTOCOL_VERSION: u32 = (\d+);", (ROOT / VERSION_FILE).read_text())[1])


def written_by_jobs(folder, threads):
    """A line with the hash of each file that is in the store after each command."""
    folder.mkdir(parents=True)
    store, source, lines = Store(folder / "store"), folder / "quirks.json", []
    source.write_bytes(QUIRKS.read_bytes().replace(b"[\n", b"[\n" + REPEAT, 1))

    def run(name, command, *arguments, **options):
        release = store.named(name)
        release(command, *arguments, env={"WIKIPARQ_THREADS": threads}, **options)
        paths = [path for top in (release.published, release.work) for path in top.rglob("*") if path.suffix in ENDINGS]
        assert paths
        for path in sorted(path.relative_to(store.root).as_posix() for path in paths):
            lines.append(f"{command} {path} {hashlib.sha256((store.root / path).read_bytes()).hexdigest()}\n")

    # Scratch is deleted as a release goes on, so it is read between stages.
    run("staged", "partition", source, *SMALL_SIZES)
    run("staged", "group")
    run("staged", "finalise", "--set", "main")
    run("staged", "finalise")
    # Here chunks are runs instead of Parquet. They are gone by the end, but the audit keeps their checksums.
    run("whole", "release", source, *SMALL_SIZES)
    return "".join(lines)


@pytest.fixture(scope="module")
def listing(tmp_path_factory):
    return written_by_jobs(tmp_path_factory.mktemp("jobs") / "one", threads=1)


def test_the_bytes_depend_on_neither_the_folder_nor_the_threads(listing, tmp_path):
    assert written_by_jobs(tmp_path / "another/deeper folder", threads=3) == listing


def test_the_bytes_are_those_of_the_protocol_version(listing, tmp_path):
    version, digest = protocol_version(), hashlib.sha256(listing.encode()).hexdigest()
    assert version in DIGESTS, f'Protocol version {version} has no digest yet. Add {version}: "{digest}" to DIGESTS.'
    if digest != DIGESTS[version]:
        (saved := tmp_path / "files.txt").write_text(listing)
        pytest.fail(
            f"Jobs write other bytes than in protocol version {version}, so old and new workers cannot share a queue.\n"
            f"If that is meant, raise PROTOCOL_VERSION in {VERSION_FILE}, and add this line to DIGESTS:\n"
            f'    {version + 1}: "{digest}",\n'
            "If stored releases can no longer be read or finished, raise FORMAT_VERSION too.\n"
            f"If only this test or {QUIRKS.name} has changed, replace the digest of version {version} instead.\n"
            f"If it is not meant, look at what changed in the writers or in Cargo.lock. Each file's hash is in {saved}",
            pytrace=False,
        )
