"""Gzip members as large as the first ones of the real dump, against the same entities in ordinary members."""

from statistics import median

from benchmark.rehearsal.dumps import Dump, Dumps
from benchmark.rehearsal.report import Targets, size, table
from benchmark.rehearsal.watching import Run, watch

JSON_GB, MEMBER_MB, FIRST_MEMBER_MB = 20, 70, 330
# An eighth of this file would be smaller than one first member.
SHARDS = 4


def release(dumps: Dumps, dump: Dump) -> tuple[Run, int]:
    """The run, and its ingest records."""
    with dumps.store() as store:
        done = watch(store, "release", dump.path, "--name", "members")
        dump.check(store / "members")
        return done, len(list(store.glob("_work/**/*ingest*")))


def run(dumps: Dumps, targets: Targets) -> None:
    rows, seconds, pieces = {}, [], 0
    for title, first_mb in (("Large first members", FIRST_MEMBER_MB), ("Ordinary members", MEMBER_MB)):
        gb, member_mb, first_member_mb = (full * dumps.scale for full in (JSON_GB, MEMBER_MB, first_mb))
        dump = dumps.generated(gb=gb, shards=SHARDS, member_mb=member_mb, first_member_mb=first_member_mb)
        runs = sorted((release(dumps, dump) for _ in range(targets.runs)), key=lambda pair: pair[0].cost.seconds)
        middle, records = runs[len(runs) // 2]
        seconds.append(median(done.cost.seconds for done, _ in runs))
        pieces += records + (middle.peak.source_size > 0)
        rows[title] = {
            "gzip": size(dump.file_bytes),
            "Members": f"{len(dump.member_bytes)}",
            "Largest": size(max(dump.member_bytes)),
            **middle.cost_cells(),
            "Ingest records": f"{records}",
            "Peak of pieces": size(middle.peak.source_size),
        }
    table("File", rows)
    targets.at_most("Time with large members, over that with ordinary ones", seconds[0] / seconds[1], 1.2)
    targets.at_most("Ingest records, and releases with pieces", pieces, 0)
