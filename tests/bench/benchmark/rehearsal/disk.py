"""How much the store holds while one language's labels are taken from a download or a pipe."""

import subprocess

from benchmark.rehearsal.dumps import Dumps, manifest, require_equal
from benchmark.rehearsal.report import Targets, size, table
from benchmark.rehearsal.watching import Run, watch

# A member holds about 64 MB of JSON, as in the benchmark's dump of this size.
JSON_GB, MEMBER_MB = 1, 6
ENGLISH_LABELS = ("--name", "english", "--languages", "en", "--tables", "labels")


def run(dumps: Dumps, targets: Targets) -> None:
    member_mb = MEMBER_MB * dumps.scale
    dump = dumps.generated(gb=JSON_GB * dumps.scale, member_mb=member_mb, first_member_mb=member_mb)
    runs: dict[str, Run] = {}
    with dumps.store() as store, dump.served() as site:
        runs["a URL"] = watch(store, "release", "latest", "--mirror", site, *ENGLISH_LABELS, closely=True)
        require_equal("the SHA-1", manifest(store / "english")["source"]["sha1"], dump.sha1)
    for title, writer in (("a pipe of gzip", ["cat"]), ("a pipe of JSON", ["pigz", "-dc"])):
        with dumps.store() as store, subprocess.Popen([*writer, dump.path], stdout=subprocess.PIPE) as pipe:
            runs[title] = watch(store, "release", "-", *ENGLISH_LABELS, closely=True, stdin=pipe.stdout)

    table("From", {title: {"gzip": size(dump.file_bytes), **done.disk_cells()} for title, done in runs.items()})
    for title, done in runs.items():
        targets.at_most(f"The store's peak over the gzip size, from {title}", done.peak.size / dump.file_bytes, 0.5)
