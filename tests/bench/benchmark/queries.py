"""wikiparq's Parquet against DuckDB's own: its size, and DuckDB's speed on it."""

import tempfile
import time
from pathlib import Path
from statistics import median

import duckdb

from benchmark.inputs import Inputs, tool
from benchmark.scale import size
from benchmark.timing import Scores, wikiparq

QUERY_RUNS = 201
QUERIES = {
    "One id": "SELECT * FROM {claims} WHERE id = '{id}'",
    "One property": "SELECT datavalue.id, count(*) FROM {claims} WHERE property = 'P31' GROUP BY ALL",
    "A label join": """SELECT value, count(*) FROM {claims} AS claims JOIN {english} USING (id)
        WHERE property = 'P31' GROUP BY ALL""",
}


def seconds(query: str) -> float:
    with duckdb.connect() as database:
        start = time.perf_counter()
        database.sql(query).to_arrow_table()
        return time.perf_counter() - start


def files(pattern: str) -> str:
    return f"read_parquet('{pattern}/*.parquet', hive_partitioning = false)"


def run(inputs: Inputs, scores: Scores) -> None:
    with tempfile.TemporaryDirectory() as store:
        ours, theirs = Path(store, "ours"), Path(store, "theirs")
        wikiparq("release", inputs.dump(".gz"), "--store", store, "--name", ours.name)
        tool("peer-duckdb", inputs.dump(".gz"), theirs)
        sizes = [size(folder.rglob("*.parquet")) / 1e6 for folder in (ours, theirs)]
        scores.at_most(f"{sizes[0]:.1f} MB of Parquet, over DuckDB's {sizes[1]:.1f} MB", sizes[0] / sizes[1], 1)
        layouts = [
            {"claims": files(f"{ours}/*/claims/all"), "english": files(f"{ours}/*/labels/en")},
            {"claims": files(f"{theirs}/claims/*"), "english": files(f"{theirs}/labels/*/language=en")},
        ]
        # A look-up's time depends on where in its row group the id is, so each run has another.
        places = [(run + 0.5) / QUERY_RUNS for run in range(QUERY_RUNS)]
        ((ids,),) = duckdb.execute(f"SELECT quantile_disc(id, {places}) FROM {layouts[0]['claims']}").fetchall()
        for title, query in QUERIES.items():
            times: list[list[float]] = [[], []]
            for run, one in enumerate(ids):
                # Neither side always goes first.
                for side in (run % 2, 1 - run % 2):
                    times[side].append(seconds(query.format(id=one, **layouts[side])))
            mine, peer = (1e3 * median(side) for side in times)
            scores.at_most(f"{title}: {mine:.1f} ms, over {peer:.1f} ms on DuckDB's files", mine / peer, 1)
