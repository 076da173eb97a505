"""As many entities and chunks as the real dump has, with entities so small that the disk holds them."""

from math import ceil

from benchmark.rehearsal.dumps import Dumps
from benchmark.rehearsal.report import Targets
from benchmark.rehearsal.whole import Rehearsal, compare, rehearse

ENTITIES, CHUNKS = 122_000_000, 2200
# About one member for each chunk, as in the real dump. The scale changes their number, and not their size.
MEMBER_MB = 1.5


def from_file(dumps: Dumps, title: str, share: float) -> Rehearsal:
    dump = dumps.generated(shape="small", entities=dumps.scaled(ENTITIES * share), member_mb=MEMBER_MB)
    chunks = dumps.scaled(CHUNKS * share)
    chunk_size = ceil(dump.file_bytes / chunks)
    return rehearse(dumps, f"{title}, in {chunks:,} chunks", dump, dump.path, "--chunk-size", chunk_size)


def run(dumps: Dumps, targets: Targets) -> None:
    tenth, full = from_file(dumps, "A tenth", 0.1), from_file(dumps, "Full", 1)
    compare(targets, "entity", tenth, full, full.dump.entities / tenth.dump.entities)
