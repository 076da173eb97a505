"""Runs the real binary on two threads, and watches its memory and its store."""

import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from resource import struct_rusage
from typing import IO, NamedTuple

from benchmark.rehearsal.report import size
from benchmark.timing import Cost

THREADS = 2
# Looking at a store of many files takes long, so the watcher rests for this many times as long as it looked.
REST_PER_LOOK = 30


class Usage(NamedTuple):
    """Of a store. Sizes are those of the blocks that its files take."""

    size: int = 0
    source_size: int = 0
    files: int = 0


def usage(store: Path) -> Usage:
    """Files and folders may vanish at any moment."""
    total = source = files = 0
    sources = {str(folder) for folder in store.glob("_work/*/source")}
    waiting = [(str(store), False)]
    while waiting:
        folder, is_source = waiting.pop()
        with suppress(FileNotFoundError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir():
                    waiting.append((entry.path, is_source or entry.path in sources))
                    continue
                with suppress(FileNotFoundError):
                    taken = 512 * entry.stat().st_blocks
                    total, source, files = total + taken, source + taken * is_source, files + 1
    return Usage(total, source, files)


@dataclass
class Run:
    cost: Cost
    peak: Usage
    final: Usage
    output: str

    def cost_cells(self) -> dict[str, str]:
        seconds, cpu_seconds, megabytes = self.cost
        return {"Time": f"{seconds:,.1f} s", "CPU": f"{cpu_seconds:,.1f} s", "Peak memory": f"{megabytes:,.0f} MB"}

    def disk_cells(self) -> dict[str, str]:
        return {
            "Peak disk": size(self.peak.size),
            "Peak source": size(self.peak.source_size),
            "Final disk": size(self.final.size),
            "Peak files": f"{self.peak.files:,}",
            "Final files": f"{self.final.files:,}",
        }


def peak_kibibytes(pid: int) -> int:
    """0 for a process that has ended."""
    with suppress(FileNotFoundError, ProcessLookupError):
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(found[1])
    return 0


def reap(child: subprocess.Popen[bytes]) -> tuple[float, struct_rusage]:
    _, status, resources = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    return time.perf_counter(), resources


def watch(store: Path, *arguments: object, closely: bool = False, stdin: IO[bytes] | None = None) -> Run:
    """Exits if the command fails. It looks about once a second, or `closely`, every few milliseconds."""
    binary = Path(os.environ["WIKIPARQ_BINARIES"], "wikiparq")
    command = [str(word) for word in (binary, *arguments, "--store", store, "--threads", THREADS)]
    env = {"RUST_LOG": "warn"} | dict(os.environ) | {"NO_PROXY": "127.0.0.1"}
    peak, polled_memory, pause = Usage(), 0, 0.002
    os.sync()
    with tempfile.TemporaryFile("w+") as output, ThreadPoolExecutor() as pool:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdin=stdin or subprocess.DEVNULL, stdout=output, env=env)
        ended = pool.submit(reap, child)
        while not wait([ended], timeout=pause).done:
            before = time.thread_time()
            polled_memory = max(polled_memory, peak_kibibytes(child.pid))
            peak = Usage(*map(max, peak, usage(store)))
            if not closely:
                # Short runs get more looks, so that they have some.
                pause = max(min(1, (time.perf_counter() - start) / 20), REST_PER_LOOK * (time.thread_time() - before))
        output.seek(0)
        printed = output.read()
    if child.returncode:
        sys.exit(f"{printed}{' '.join(command)} failed")

    end, resources = ended.result()
    # The kernel's figure for a child starts at its parent's peak. It is the child's own only if it is above that.
    memory = resources.ru_maxrss if resources.ru_maxrss > peak_kibibytes(os.getpid()) else polled_memory
    cost, final = Cost(end - start, resources.ru_utime + resources.ru_stime, memory * 1024 / 1e6), usage(store)
    return Run(cost, Usage(*map(max, peak, final)), final, printed)
