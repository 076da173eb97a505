"""Small dumps made to order, and what a release of one left behind."""

import bz2
import gzip
import json
import random
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from harness import assert_matches_model, published_rows, wikiparq

ARTICLE = "Q13442814"


def terms(**values):
    return {language: {"language": language, "value": value} for language, value in values.items()}


def item(number, label="a label", **fields):
    return {"type": "item", "id": f"Q{number}", "labels": terms(en=label), **fields}


def snak(prop, value, kind="string"):
    return {"snaktype": "value", "property": prop, "datavalue": {"value": value, "type": kind}}


def statement(prop, value, kind="string", **fields):
    return {"mainsnak": snak(prop, value, kind), "type": "statement", "rank": "normal", **fields}


def pointing(**targets):
    """Claims from each property to an item."""
    return {
        prop: [statement(prop, {"entity-type": "item", "id": target}, "wikibase-entityid")]
        for prop, target in targets.items()
    }


def noisy_items(count, length, seed=1):
    """Items with labels of `length` characters, which compress to about half."""
    noise = random.Random(seed)
    return [item(number, noise.randbytes(length // 2).hex()) for number in range(1, count + 1)]


def line(entity):
    """An entity as the official dump spells it. Bytes are a line already."""
    if isinstance(entity, bytes):
        return entity
    return json.dumps(entity, separators=(",", ":")).replace("/", "\\/").encode()


def official(entities):
    return b"[\n" + b",\n".join(map(line, entities)) + b"\n]\n"


def json_lines(entities):
    return b"".join(line(entity) + b"\n" for entity in entities)


def zstd(text):
    return pa.compress(text, "zstd", asbytes=True)


def in_pieces(compress, text, size):
    """One member, stream or frame for every `size` bytes, wherever they end."""
    return b"".join(compress(text[start : start + size]) for start in range(0, len(text), size))


def bzip2_blocks(text):
    """One stream with a block for every 100 kB."""
    return bz2.compress(text, 1)


def gzip_with_extra(text, extra):
    """A gzip member whose header has an extra field."""
    field = b"XX" + struct.pack("<H", len(extra)) + extra
    header = b"\x1f\x8b\x08\x04" + bytes(6) + struct.pack("<H", len(field)) + field
    return header + gzip.compress(text)[10:-8] + struct.pack("<II", zlib.crc32(text), len(text))


def flipped(data, at):
    damaged = bytearray(data)
    damaged[at] ^= 0x10
    return bytes(damaged)


@dataclass
class Outcome:
    folder: Path
    stdout: str
    stderr: str

    @property
    def manifest(self):
        return json.loads((self.folder / "manifest.json").read_text())

    @property
    def counts(self):
        return self.manifest["counts"]

    def tables(self):
        """Every published row, by file."""
        paths = [file["path"] for file in self.manifest["files"]]
        return {path: pq.ParquetFile(self.folder / path).read(use_threads=False).to_pylist() for path in paths}

    def rows(self, table, key="all", set_name="main"):
        return published_rows(self.folder, set_name, table).get(key, [])

    def unmapped(self):
        """(id, path, value) for each row of `unmapped`."""
        rows = [row for path, rows in self.tables().items() if path.startswith("unmapped/") for row in rows]
        return [(row["id"], row["path"], json.loads(row["json"])) for row in rows]

    def assert_holds(self, entities):
        """The tables are those that the model makes of these entities."""
        clean = self.folder.parents[1] / "expected.json"
        clean.write_bytes(json_lines(entities))
        assert_matches_model(clean, self.folder)

    def assert_refused(self, *words):
        for word in words:
            assert word in self.stderr
        assert "panicked" not in self.stderr
        assert not (self.folder / "manifest.json").exists()
        assert not (self.folder.parent / "latest.json").exists()


def release(folder, source, *options, **how):
    """Releases a source into a store in `folder`."""
    done = wikiparq("release", source, "--store", folder / "store", "--name", "r", *options, **how)
    return Outcome(folder / "store/r", done.stdout, done.stderr)


def convert(folder, data, *options, file="dump.json", chunks=1, **how):
    """Writes `data` to a file, and releases that in about so many chunks."""
    (folder / file).write_bytes(data)
    return release(folder, folder / file, "--chunk-size", len(data) // chunks + 1, *options, **how)
