"""Hundreds of GB of entities of the real size, unfiltered, from a dump site on loopback."""

from benchmark.rehearsal.disk import ENGLISH_LABELS
from benchmark.rehearsal.dumps import Dump, Dumps
from benchmark.rehearsal.report import Targets, table
from benchmark.rehearsal.watching import watch
from benchmark.rehearsal.whole import Rehearsal, compare, rehearse

# A little more than 200, because the generator's size is an estimate.
JSON_GB = 204
MEMBER_MB, FIRST_MEMBER_MB = 70, 330


def from_site(dumps: Dumps, title: str, json_gb: float, first_mb: float) -> Rehearsal:
    gb, first_member_mb, member_mb = (full * dumps.scale for full in (json_gb, first_mb, MEMBER_MB))
    dump = dumps.generated(gb=gb, member_mb=member_mb, first_member_mb=first_member_mb)
    with dump.served() as site:
        return rehearse(dumps, title, dump, "latest", "--mirror", site)


def english_labels(dumps: Dumps, dump: Dump) -> None:
    with dumps.store() as store, dump.served() as site:
        done = watch(store, "release", "latest", "--mirror", site, *ENGLISH_LABELS)
    table("English labels", {"release": done.cost_cells() | done.disk_cells()})


def run(dumps: Dumps, targets: Targets) -> None:
    # With large first members, each shard of the tenth would be a single member.
    tenth = from_site(dumps, "A tenth", JSON_GB / 10, MEMBER_MB)
    full = from_site(dumps, "Full", JSON_GB, FIRST_MEMBER_MB)
    compare(targets, "GB", tenth, full, full.dump.json_bytes / tenth.dump.json_bytes)
    english_labels(dumps, full.dump)
