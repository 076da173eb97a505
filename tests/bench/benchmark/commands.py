"""Every other command, on a small and a large release, in a folder and on S3."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import duckdb
from mock_hub import TOKEN, MockHub

from benchmark.inputs import TESTS, Inputs
from benchmark.timing import Cost, Scores, wikiparq

ENGLISH_LABELS = "release --languages en --tables labels"


def tenth_and_entity(release: Path) -> tuple[str, str]:
    """The commonest classes that a tenth of the entities are instances of, and the entity with the most statements."""
    claims = f"'{release}/*/claims/all/*.parquet'"
    ((total, largest),) = duckdb.execute(f"SELECT count(DISTINCT id), mode(id) FROM {claims}").fetchall()
    counts = f"SELECT datavalue.id, count(*) AS n FROM {claims} WHERE property = 'P31' AND truthy GROUP BY ALL"
    classes, left = [], total / 10
    for name, count in duckdb.execute(f"{counts} ORDER BY n DESC, 1").fetchall():
        if name and count <= left:
            classes.append(name)
            left -= count
        if left < total / 500:
            break
    return ",".join(classes), largest


def entities(release: Path) -> int:
    return int(json.loads((release / "manifest.json").read_text())["counts"]["entities"])


def time_all(source: Path, store: str, scratch: Path) -> dict[str, Cost]:
    """Each once, in an order in which each finds what it needs."""
    costs = {}

    def time(title: str, *arguments: object, name: str = "whole", env: dict[str, str] | None = None) -> None:
        cost = costs[title] = wikiparq(*title.split(), *arguments, "--store", store, "--name", name, env=env)
        # A child's peak memory starts at its parent's, which is large here.
        print(f"  {title:50}{cost.seconds:8.3f} s{cost.cpu_seconds:8.2f} CPU-s", flush=True)

    packed = Path(f"{source}.gz") if Path(f"{source}.gz").exists() else source
    time("release", packed)
    time("release --dry-run", packed, name="other")
    time(ENGLISH_LABELS, packed, name="english")
    time("partition", packed, name="staged")
    for command in ("status", "cancel", "group", "finalise", "promote", "resume"):
        time(command, name="staged")
    time("verify")
    time("download", scratch / "copy")
    classes, entity = tenth_and_entity(scratch / "copy")
    time("get", entity)
    time("get --json", entity)
    time("subset --to tenth --instance-of", classes)
    wikiparq("download", scratch / "tenth", "--tables", "entities", "--store", store, "--name", "tenth")
    print(f"    It holds {entities(scratch / 'tenth') / entities(scratch / 'copy'):.1%} of the entities")
    (scratch / "ids").write_text(entity)
    time("subset --to one --ids", scratch / "ids")
    with MockHub() as hub:
        env = {"HF_ENDPOINT": hub.url, "HF_TOKEN": TOKEN, "HF_HOME": f"{scratch}/hub", "RUST_LOG": "error"}
        time("publish", "--to", "team/wikidata", env=env)
        time("publish --dry-run", "--to", "team/wikidata", env=env)
    # With every hundredth entity gone, nearly all the data is in parts that differ.
    with subprocess.Popen(["awk", "NR % 100 != 3", source], stdout=subprocess.PIPE) as edited:
        wikiparq("release", "-", "--store", store, "--name", "edited", stdin=edited.stdout)
    time("diff whole edited")
    time("list")
    time("delete staged --yes")
    time("prune --keep 1 --yes")
    return costs


def run(inputs: Inputs, scores: Scores) -> None:
    for title, source in (("The README's sample", TESTS.parent / "examples/sample.json"), ("Large", inputs.large())):
        with tempfile.TemporaryDirectory() as scratch:
            print(f"\n{title}, on S3", flush=True)
            time_all(source, f"s3://{os.environ['WIKIPARQ_TEST_BUCKET']}/{source.stem}", Path(scratch))
        with tempfile.TemporaryDirectory() as scratch:
            print(f"\n{title}, in a folder", flush=True)
            costs = time_all(source, f"{scratch}/store", Path(scratch))
    scores.at_most("Seconds for get", costs["get"].seconds, 0.1)
    for command, share in (("subset --to tenth --instance-of", 0.5), (ENGLISH_LABELS, 0.5), ("diff whole edited", 1)):
        scores.at_most(f"{command}, over release", costs[command].seconds / costs["release"].seconds, share)
