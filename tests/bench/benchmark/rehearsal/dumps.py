"""Dumps from generate-dump, and the check of a release against its counts."""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark.inputs import made_once


def generator(*arguments: object) -> list[str]:
    return [str(Path(os.environ["WIKIPARQ_BINARIES"], "generate-dump")), *map(str, arguments)]


def manifest(release: Path) -> Any:
    return json.loads((release / "manifest.json").read_text())


def require_equal(what: str, found: object, expected: object) -> None:
    if found != expected:
        sys.exit(f"WRONG: {what}: found {found}, and expected {expected}")


@dataclass
class Dump:
    path: Path
    entities: int
    rows: dict[str, dict[str, int]]
    json_bytes: int
    file_bytes: int
    member_bytes: list[int]
    sha1: str

    def check(self, release: Path) -> None:
        """Exits unless the release has exactly the rows that the generator counted."""
        published = manifest(release)
        found: Counter[tuple[str, str]] = Counter()
        for file in published["files"]:
            found[file["set"], file["table"]] += file["rows"]
        require_equal(f"entities in {release.name}", published["counts"]["entities"], self.entities)
        require_equal(f"unmapped rows in {release.name}", found["both", "unmapped"], published["counts"]["bad_lines"])
        for name, tables in self.rows.items():
            for table, rows in tables.items():
                require_equal(f"rows of {name}/{table} in {release.name}", found[name, table], rows)

    @contextmanager
    def served(self) -> Iterator[str]:
        """The URL of a dump site on loopback, whose latest dump is this one."""
        command = generator("serve-file", self.path, "--sha1", self.sha1)
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                yield server.stdout.readline().strip() or sys.exit("the site did not start")
            finally:
                server.kill()


@dataclass
class Dumps:
    folder: Path
    scale: float
    seed: int

    def scaled(self, count: float) -> int:
        return max(1, round(count * self.scale))

    def generated(self, **options: float | str) -> Dump:
        """A gzip dump. The options are those of generate-dump, and are not scaled."""
        values = {name.replace("_", "-"): value for name, value in (options | {"seed": self.seed}).items()}
        texts = {name: f"{value:g}" if isinstance(value, float) else value for name, value in values.items()}

        def fill(to: Path) -> None:
            flags = [f"--{name}={text}" for name, text in texts.items()]
            subprocess.run(generator("write", to / "dump.json.gz", "--counts", to / "counts.json", *flags), check=True)

        folder = made_once(self.folder / "_".join(f"{name}-{text}" for name, text in texts.items()), fill)
        return Dump(folder / "dump.json.gz", **json.loads((folder / "counts.json").read_text()))

    @contextmanager
    def store(self) -> Iterator[Path]:
        """Beside the inputs, since the system's temporary folder may be small, or in memory."""
        with tempfile.TemporaryDirectory(prefix="store-", dir=self.folder) as store:
            yield Path(store)
