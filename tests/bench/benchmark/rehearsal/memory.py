"""Commands that could hold something for each entity, on millions of small ones."""

import gzip
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmark.inputs import made_once
from benchmark.rehearsal.dumps import Dump, Dumps, manifest, require_equal
from benchmark.rehearsal.report import Targets, table
from benchmark.rehearsal.watching import Run, watch

ENTITIES, MEMBER_MB, BAD_BYTES = 8_000_000, 8, 600_000_000
# The generator makes every class a subclass of this one.
ROOT_CLASS = "Q35120"


def lines(dump: Dump) -> Iterator[bytes]:
    with subprocess.Popen(["pigz", "-dc", dump.path], stdout=subprocess.PIPE) as unpacked:
        yield from (line for line in unpacked.stdout or () if line.startswith(b"{"))


def ids(dump: Dump) -> Path:
    def fill(to: Path) -> None:
        with (to / "ids.txt").open("wb") as file:
            file.writelines(line.split(b'"id":"', 1)[1].split(b'"', 1)[0] + b"\n" for line in lines(dump))

    return made_once(dump.path.with_name("ids"), fill) / "ids.txt"


def joined(first: Dump, second: Dump) -> Path:
    def fill(to: Path) -> None:
        with (to / "dump.json.gz").open("wb") as file:
            subprocess.run(["cat", first.path, second.path], stdout=file, check=True)

    return made_once(first.path.with_name("twice"), fill) / "dump.json.gz"


def with_bad_lines(dump: Dump, bad_bytes: int) -> tuple[Path, int]:
    """The dump, then lines that are cut short, and their number. They are one member, and so in one chunk."""

    def fill(to: Path) -> None:
        shutil.copyfile(dump.path, to / "dump.json.gz")
        written = count = 0
        with gzip.open(to / "dump.json.gz", "ab", compresslevel=1) as member:
            for line in lines(dump):
                written, count = written + member.write(line[:-8] + b"\n"), count + 1
                if written >= bad_bytes:
                    break
        (to / "count").write_text(str(count))

    folder = made_once(dump.path.with_name("bad-lines"), fill)
    return folder / "dump.json.gz", int((folder / "count").read_text())


def releases(dumps: Dumps, old: Dump, new: Dump) -> Iterator[tuple[str, Run]]:
    with dumps.store() as store:
        yield "release, every id twice", watch(store, "release", joined(old, new), "--name", "twice")
        new.check(store / "twice")
        require_equal("superseded", manifest(store / "twice")["counts"]["superseded_entities"], old.entities)
    with dumps.store() as store:
        source, bad_lines = with_bad_lines(old, dumps.scaled(BAD_BYTES))
        yield "release --skip-bad-lines", watch(store, "release", source, "--name", "bad", "--skip-bad-lines")
        old.check(store / "bad")
        require_equal("bad lines", manifest(store / "bad")["counts"]["bad_lines"], bad_lines)


def uses(dumps: Dumps, old: Dump, new: Dump) -> Iterator[tuple[str, Run]]:
    with dumps.store() as store:
        yield "release", watch(store, "release", old.path, "--name", "old")
        watch(store, "release", new.path, "--name", "new")
        diff = watch(store, "diff", "old", "new", "--out", store / "changes.parquet")
        if f"{old.entities:,}" not in diff.output:
            raise SystemExit(f"WRONG: all {old.entities:,} entities changed, but diff says:\n{diff.output}")
        yield "diff, all changed", diff
        for name, choice in (("ids", ids(old)), ("instance-of", ROOT_CLASS)):
            yield f"subset --{name} of all", watch(store, "subset", "--name", "old", "--to", name, f"--{name}", choice)
            old.check(store / name)


def run(dumps: Dumps, targets: Targets) -> None:
    entities, member_mb = dumps.scaled(ENTITIES), MEMBER_MB * dumps.scale
    old, new = (dumps.generated(shape="small", entities=entities, member_mb=member_mb, edits=n) for n in (0, 1))
    runs = dict([*uses(dumps, old, new), *releases(dumps, old, new)])
    table(f"{entities:,} entities", {title: done.cost_cells() for title, done in runs.items()})
    for title, done in runs.items():
        targets.at_most(f"MB of memory for {title}", done.cost.megabytes, 500)
