"""Times the real binary, and keeps count of targets."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:8.3f} s{self.cpu_seconds:8.2f} CPU-s{self.megabytes:6.0f} MB peak"


def wikiparq(*arguments: object, env: dict[str, str] | None = None, **options: Any) -> Cost:
    command = [str(Path(os.environ["WIKIPARQ_BINARIES"], "wikiparq")), *map(str, arguments)]
    env = os.environ | {"RUST_LOG": "warn"} | (env or {})
    os.sync()
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=env, **options)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3)


@dataclass
class Scores:
    runs: int
    missed: list[str] = field(default_factory=list)

    def measure(self, title: str, run: Callable[[], Cost]) -> Cost:
        cost = Cost(*map(median, zip(*(run() for _ in range(self.runs)))))
        print(f"{title:52}{cost}", flush=True)
        return cost

    def at_most(self, title: str, value: float, limit: float) -> None:
        print(f"{title:52}{value:8.3f} (target: at most {limit:g})", flush=True)
        if value > limit:
            self.missed.append(title)
