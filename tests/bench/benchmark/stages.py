"""CPU seconds per GB of JSON, by stage."""

import os
import re
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmark.inputs import Inputs
from benchmark.timing import Scores

JOB_IS_DONE = re.compile(r" \w+/(?:(\w+)-)?(\w+)-\d+: done in")


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def stage(table: str | None, step: str) -> str:
    if step == "sort":
        return f"sort {table}" if table in ("claims", "descriptions", "labels") else "sort the other tables"
    return {"partition": "partition", "derive": "join"}.get(step, "survey, seal and figures")


def run(inputs: Inputs, _: Scores) -> None:
    """On one thread, each job is charged with the CPU time since the job before it was done."""
    binary, env = Path(os.environ["WIKIPARQ_BINARIES"], "wikiparq"), os.environ | {"RUST_LOG": "wikiparq=debug"}
    costs: dict[str, float] = defaultdict(float)
    with tempfile.TemporaryDirectory() as store:
        command = [str(binary), "release", str(inputs.large(".gz")), "--store", store, "--threads", "1"]
        with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as child:
            for done in filter(None, map(JOB_IS_DONE.search, child.stderr or ())):
                spent = cpu_seconds(child.pid) - sum(costs.values())
                costs[stage(done[1], done[2])] += spent
    assert child.returncode == 0
    gigabytes = inputs.large().stat().st_size / 1e9
    for name, seconds in [*costs.items(), ("total", sum(costs.values()))]:
        print(f"{name:28}{seconds / gigabytes:6.2f} CPU-s per GB")
