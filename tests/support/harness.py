"""What every end-to-end test needs: the real binaries, inputs, and the comparison with the model."""

import hashlib
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from urllib.parse import unquote

import pyarrow.parquet as pq

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / "tests/tools"
SAMPLE = ROOT / "examples/sample.json"
QUIRKS = ROOT / "tests/data/quirks.json"
# Real entities, which cannot be committed. Tests that need them say so when they are absent.
REAL_DATA = ROOT.parent / "shared/data"
BINARIES = Path(os.environ["WIKIPARQ_BINARIES"])
WIKIPARQ, WORKER = BINARIES / "wikiparq", BINARIES / "wikiparq-worker"

sys.path.insert(0, str(TOOLS))
import model


def environment(**extra):
    """The caller's environment without anything that could point a binary at an outside service."""
    outside = ("WIKIPARQ_", "AWS_", "OTEL_", "HF_", "RUST_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(outside)}
    nowhere = "http://127.0.0.1:1"
    safe = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "wikiparq",
        "AWS_SECRET_ACCESS_KEY": "wikiparq-secret",
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": nowhere,
        "WIKIPARQ_MIRROR": nowhere,
        "HF_ENDPOINT": nowhere,
        "HF_TOKEN": "dummy",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "NO_PROXY": "127.0.0.1,localhost",
    }
    return kept | safe | {name: str(value) for name, value in extra.items()}


def wikiparq(*arguments, expect=0, env=None, timeout=300, **options):
    """Runs the coordinator to its end, and checks its exit code unless `expect` is None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    command, env = [WIKIPARQ, *map(str, arguments)], environment(**env or {})
    done = subprocess.run(command, env=env, capture_output=True, timeout=timeout, check=False, **options)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert expect in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def tool(name, *arguments):
    subprocess.run([sys.executable, TOOLS / name, *map(str, arguments)], check=True)


def parquet_hashes(release):
    """Every published Parquet file's SHA-256, by its path in the release."""
    files = sorted(Path(release).rglob("*.parquet"))
    assert files, f"{release} has no Parquet files"
    return {str(path.relative_to(release)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def published_rows(release, set_name, table):
    """A table's rows by key, after checking its parts' names and declared order."""
    rows = {}
    for folder in sorted({path.parent for path in Path(release, set_name, table).glob("*/*.parquet")}):
        parts = sorted(folder.glob("*.parquet"))
        count = len(parts)
        assert [p.name for p in parts] == [f"part-{i:0{len(str(count))}}-of-{count}.parquet" for i in range(count)]
        files = [pq.ParquetFile(part) for part in parts]
        assert all(f.metadata.row_group(g).sorting_columns for f in files for g in range(f.num_row_groups))
        rows[unquote(folder.name)] = [row for file in files for row in file.read(use_threads=False).to_pylist()]
    return rows


def model_rows(table, members, by_id):
    """What the model says of a table, by key."""
    column, rows = model.KEY_COLUMN[table], defaultdict(list)
    for row in model.table_rows(table, members, by_id):
        rows[row[column] if column else "all"].append(row)
    return dict(rows)


def assert_same_rows(where, found, expected):
    assert sorted(found) == sorted(expected), f"{where} has other keys"
    for key, rows in expected.items():
        assert len(found[key]) == len(rows), f"{where}/{key} has another number of rows"
        for got, want in zip(found[key], rows):
            assert list(got.items()) == list(want.items()), f"{where}/{key}"


def assert_matches_model(dump, release):
    """Compares a release with its dump, value by value."""
    entities = model.entities(Path(dump))
    assert entities
    by_id = {entity["id"]: entity for entity in entities}
    for set_name in ("main", "scholar"):
        members = [entity for entity in entities if model.set_of(entity) == set_name]
        for table in model.KEY_COLUMN:
            found = published_rows(release, set_name, table)
            assert_same_rows(f"{set_name}/{table}", found, model_rows(table, members, by_id))
