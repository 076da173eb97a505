"""A whole rehearsal: the estimate, the release and its checks, for a dump and for a tenth of it."""

import re
from dataclasses import dataclass

from benchmark.rehearsal.dumps import Dump, Dumps, manifest, require_equal
from benchmark.rehearsal.report import Targets, size, table
from benchmark.rehearsal.watching import Run, watch

VERDICT = re.compile(r"^(?:Disk|Time):.*", re.MULTILINE)
NEEDED = re.compile(r"^Disk:\s+needs about ([\d,.]+) ([kKMGT]?)B", re.MULTILINE)


@dataclass
class Rehearsal:
    dump: Dump
    estimate: float | None
    release: Run
    verify: Run

    def cells(self) -> dict[str, str]:
        return {
            "Entities": f"{self.dump.entities:,}",
            "JSON": size(self.dump.json_bytes),
            "gzip": size(self.dump.file_bytes),
            **self.release.cost_cells(),
            "Estimated disk": size(self.estimate) if self.estimate else "none",
            **self.release.disk_cells(),
            "verify": f"{self.verify.cost.seconds:,.1f} s",
        }


def needed_bytes(plan: str) -> float | None:
    found = NEEDED.search(plan)
    return float(found[1].replace(",", "")) * 1e3 ** " KMGT".index(found[2].upper() or " ") if found else None


def rehearse(dumps: Dumps, title: str, dump: Dump, *source: object) -> Rehearsal:
    """Exits unless the release verifies, and has the rows that the generator counted."""
    name = ("--name", "whole")
    with dumps.store() as store:
        plan = watch(store, "release", *source, *name, "--dry-run").output
        verdict = VERDICT.findall(plan) or ["(no verdict)"]
        print(f"\n{title}, `--dry-run`:\n", *(f"    {line}" for line in verdict), sep="\n", flush=True)
        release = watch(store, "release", *source, *name)
        # Printed now, so that a failure of the checks does not lose the figures of a long run.
        table(title, {"release": release.cost_cells() | release.disk_cells()})
        verify = watch(store, "verify", *name)
        dump.check(store / "whole")
        require_equal("bytes of JSON", manifest(store / "whole")["counts"]["json_bytes"], dump.json_bytes)
        print("It verifies, and its rows equal the generator's counts.", flush=True)
    return Rehearsal(dump, needed_bytes(plan), release, verify)


def compare(targets: Targets, unit: str, tenth: Rehearsal, full: Rehearsal, growth: float) -> None:
    """The full dump has `growth` times as many units as the tenth."""
    table("Dump", {"A tenth": tenth.cells(), "Full": full.cells()})
    slowdown = full.release.cost.seconds / tenth.release.cost.seconds / growth
    targets.at_most(f"Time per {unit}, over that of the tenth", slowdown, 1.3)
    entities = f"{full.dump.entities:,} entities"
    targets.at_most(f"MB of memory for {entities}", full.release.cost.megabytes, 1000)
    targets.at_most(f"GB of source in the store for {entities}", full.release.peak.source_size / 1e9, 2)
    error = abs(full.estimate / full.release.peak.size - 1) if full.estimate else float("inf")
    targets.at_most(f"Error of --dry-run over the peak disk for {entities}", error, 0.3)
