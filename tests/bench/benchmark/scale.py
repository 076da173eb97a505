"""How time, memory and space grow with the dump."""

import contextlib
import os
import resource
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from benchmark.inputs import TESTS, Inputs
from benchmark.timing import Cost, Scores, wikiparq

MEMORY_CAP = 10**9


def release(source: Path, *flags: str, **options: Any) -> Cost:
    with tempfile.TemporaryDirectory() as store:
        return wikiparq("release", source, "--store", store, "--threads", 2, *flags, **options)


def size(paths: Iterable[Path]) -> int:
    """Of files that may vanish at any moment."""
    total = 0
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def peak_over_published(source: Path) -> float:
    with tempfile.TemporaryDirectory() as store, ThreadPoolExecutor() as pool:
        running, peak = pool.submit(wikiparq, "release", source, "--store", store, "--name", "r", "--threads", 1), 0
        while not wait([running], timeout=0.05).done:
            peak = max(peak, size(Path(folder, name) for folder, _, names in os.walk(store) for name in names))
        running.result()
        return peak / size(Path(store, "r").rglob("*.parquet"))


def run(inputs: Inputs, scores: Scores) -> None:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))

    shuffled, one_member = inputs.large_shuffled(), inputs.large_in_one_member()
    sample = scores.measure("The README's sample", lambda: release(TESTS.parent / "examples/sample.json"))
    small = scores.measure("The dump", lambda: release(inputs.dump(".gz")))
    large = scores.measure("The large dump", lambda: release(inputs.large(".gz")))
    others = {
        "shuffled": scores.measure("  shuffled", lambda: release(shuffled)),
        "in one member": scores.measure("  in one member", lambda: release(one_member)),
    }
    scores.measure(
        "  --memory 512MB, under a cap", lambda: release(inputs.large(".gz"), "--memory=512MB", preexec_fn=cap)
    )
    scores.at_most("Seconds for the sample", sample.seconds, 0.5)
    scores.at_most("GB of memory for the dump", small.megabytes / 1e3, 1)
    scores.at_most("GB of memory for the large dump", large.megabytes / 1e3, 2)
    scores.at_most("Time of the large dump, over the dump's", large.seconds / small.seconds, 11)
    for form, cost in others.items():
        scores.at_most(f"Time {form}, over the official form's", cost.seconds / large.seconds, 2)
    for title, source in (("dump", inputs.dump(".gz")), ("large dump", inputs.large(".gz"))):
        scores.at_most(f"The store's peak over what is published, {title}", peak_over_published(source), 2.5)
