"""wikiparq and a peer, in turn on one input."""

import os
import sys
from pathlib import Path

from benchmark.inputs import REAL_ENTITIES, Inputs, tool
from benchmark.timing import Scores


def run(inputs: Inputs, scores: Scores) -> None:
    races = [
        ("Whole release, gzip", inputs.dump(".gz"), 8.0),
        ("Whole release, plain", inputs.dump(), 8.0),
        ("Whole release, bzip2", inputs.dump(".bz2"), 1.5),
        ("Partition of processed tables", inputs.processed(), 2.0),
    ]
    if REAL_ENTITIES.exists():
        races.append(("Whole release from real entities", inputs.real(), 3.0))
    else:
        print("Real entities are absent: their race is left out, and the sample is the dumps' model", file=sys.stderr)
    binary = Path(os.environ["WIKIPARQ_BINARIES"], "wikiparq")
    for title, source, target in races:
        print(f"\n{title} (target: {target:g} times as fast)", flush=True)
        if tool("race", binary, source, "--runs", scores.runs, "--at-least", target, check=False):
            scores.missed.append(title)
