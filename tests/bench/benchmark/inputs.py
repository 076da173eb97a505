"""Inputs, which are generated once and used again by later runs."""

import random
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

TESTS = Path(__file__).resolve().parents[2]
REAL_ENTITIES = TESTS.parents[1] / "shared/data/mixed.json.bz2"
OFFICIAL_MEMBER_MB = 800


def tool(name: str, *arguments: object, check: bool = True) -> int:
    return subprocess.run([sys.executable, TESTS / "tools" / name, *map(str, arguments)], check=check).returncode


def write_gzip(path: Path, lines: Iterable[bytes], member_bytes: float) -> None:
    lines = iter(lines)
    with path.open("wb") as packed:
        for first in lines:
            with subprocess.Popen(["pigz"], stdin=subprocess.PIPE, stdout=packed) as pigz:
                assert pigz.stdin
                written = pigz.stdin.write(first)
                while written < member_bytes and (line := next(lines, b"")):
                    written += pigz.stdin.write(line)


def made_once(folder: Path, fill: Callable[[Path], object]) -> Path:
    """A folder that `fill` has filled, now or in an earlier run that was not cut off."""
    if not folder.exists():
        print(f"Making {folder}", file=sys.stderr)
        draft = folder.with_name(f"{folder.name}.draft")
        draft.mkdir(parents=True, exist_ok=True)
        fill(draft)
        draft.rename(folder)
    return folder


@dataclass
class Inputs:
    folder: Path
    megabytes: int
    seed: int

    def once(self, name: str, fill: Callable[[Path], object]) -> Path:
        return made_once(self.folder / f"{name}-{self.megabytes}-{self.seed}", fill)

    def generated(self, name: str, megabytes: int, *options: object) -> Path:
        options = ("--mb", max(megabytes, 1), "--seed", self.seed, *options)
        return self.once(name, lambda to: tool("make-dump", to / "dump.json", *options)) / "dump.json"

    def dump(self, suffix: str = "") -> Path:
        return Path(f"{self.generated('dump', self.megabytes)}{suffix}")

    def large(self, suffix: str = "") -> Path:
        """Ten times the size, in members as large as the official ones."""
        options = ("--formats", "gz", "--member-mb", OFFICIAL_MEMBER_MB)
        return Path(f"{self.generated('large', 10 * self.megabytes, *options)}{suffix}")

    def large_in_one_member(self) -> Path:
        def fill(to: Path) -> None:
            with self.large().open("rb") as lines:
                write_gzip(to / "dump.json.gz", lines, float("inf"))

        return self.once("one-member", fill) / "dump.json.gz"

    def large_shuffled(self) -> Path:
        def fill(to: Path) -> None:
            with self.large().open("rb") as plain:
                starts = [0, *accumulate(map(len, plain))][1:-2]
                random.Random(self.seed).shuffle(starts)
                lines = (plain.readline() for _ in map(plain.seek, starts))
                write_gzip(to / "dump.json.gz", lines, OFFICIAL_MEMBER_MB * 1e6)

        return self.once("shuffled", fill) / "dump.json.gz"

    def processed(self) -> Path:
        """Three tenths of the size, as processed tables."""
        source = self.generated("smaller", self.megabytes * 3 // 10, "--formats", "no")
        return self.once("processed", lambda to: tool("make-processed", source, to))

    def real(self) -> Path:
        def fill(to: Path) -> None:
            with (to / "mixed.json").open("wb") as plain:
                subprocess.run(["lbzip2", "-dc", REAL_ENTITIES], stdout=plain, check=True)

        return self.once("real", fill) / "mixed.json"
