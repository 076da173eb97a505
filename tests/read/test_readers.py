"""DuckDB, Polars and pyarrow read what is published, and need not read all of it."""

import json
import shutil

import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest
from harness import QUIRKS, SAMPLE, model, model_rows, wikiparq
from operating import flip_bit

READERS = {
    "duckdb": lambda files: duckdb.read_parquet(files).to_arrow_table().to_pylist(),
    "polars": lambda files: pl.scan_parquet(files).collect().to_dicts(),
    "pyarrow": lambda files: pq.read_table(files, page_checksum_verification=True).to_pylist(),
}
# Enough for four row groups.
MANY = 400_000
PAGE_ROWS = 16_384


@pytest.fixture(scope="module", params=[SAMPLE, QUIRKS], ids=lambda path: path.stem)
def released(request, tmp_path_factory):
    """A dump's entities, and the folder of its release."""
    store = tmp_path_factory.mktemp("store")
    wikiparq("release", request.param, "--store", store, "--name", "r", "--part-size", "4KB")
    return model.entities(request.param), store / "r"


@pytest.mark.parametrize("table", model.KEY_COLUMN)
@pytest.mark.parametrize("reader", READERS)
def test_every_reader_gets_the_rows_of_the_model(reader, table, released):
    entities, release = released
    by_id, files, expected = {entity["id"]: entity for entity in entities}, [], []
    for set_name in ("main", "scholar"):
        members = [entity for entity in entities if model.set_of(entity) == set_name]
        for key, rows in model_rows(table, members, by_id).items():
            files += sorted(map(str, (release / set_name / table / key).glob("*.parquet")))
            expected += rows
    assert READERS[reader](files) == expected


@pytest.fixture(scope="module")
def large_part(tmp_path_factory):
    """The English labels of many items, in one file."""
    folder = tmp_path_factory.mktemp("many")
    line = json.dumps({"type": "item", "id": "Q#", "labels": {"en": {"language": "en", "value": "item #"}}}) + "\n"
    (folder / "many.json").write_text("".join(line.replace("#", str(number)) for number in range(1, MANY + 1)))
    wikiparq("release", folder / "many.json", "--store", folder)
    return folder / "many/main/labels/en/part-0-of-1.parquet"


@pytest.mark.parametrize("reader", READERS)
def test_every_reader_gets_a_column_whose_values_come_and_go(reader, tmp_path):
    """Pages of nulls are plain, and lie before and between those that use the dictionary."""
    datatypes = [datatype for datatype in (None, "url", None, "time") for _ in range(2 * PAGE_ROWS)]
    lines = (json.dumps({"id": f"P{number:06}", "datatype": datatype}) for number, datatype in enumerate(datatypes))
    (tmp_path / "sparse.json").write_text("\n".join(lines))
    wikiparq("release", tmp_path / "sparse.json", "--store", tmp_path)
    rows = READERS[reader]([str(tmp_path / "sparse/main/entities/all/part-0-of-1.parquet")])
    assert [row["datatype"] for row in rows] == datatypes


def wipe(path, row_group):
    """Overwrites a row group's pages, so that whoever reads them fails."""
    with open(path, "r+b") as file:
        for column in map(row_group.column, range(row_group.num_columns)):
            file.seek(column.dictionary_page_offset or column.data_page_offset)
            file.write(b"\xff" * column.total_compressed_size)


@pytest.mark.parametrize("number", [1, 250_000, 99_999])
def test_duckdb_reads_only_the_row_group_that_holds_an_id(number, large_part, tmp_path):
    file, part = pq.ParquetFile(large_part), shutil.copy(large_part, tmp_path)
    others = [
        group
        for group in range(file.num_row_groups)
        if f"Q{number}" not in file.read_row_group(group, ["id"])["id"].to_pylist()
    ]
    assert len(others) == file.num_row_groups - 1 >= 2
    for group in others:
        wipe(part, file.metadata.row_group(group))

    with duckdb.connect() as database:
        found = database.sql(f"SELECT value FROM '{part}' WHERE id = 'Q{number}'").fetchall()
        assert found == [(f"item {number}",)]
        with pytest.raises(duckdb.Error):
            database.sql(f"FROM '{part}'").fetchall()


@pytest.mark.parametrize(
    ("label", "codec"), [("short", "UNCOMPRESSED"), ("long " * 100, "ZSTD")], ids=["short", "long"]
)
def test_a_damaged_page_is_noticed(tmp_path, label, codec):
    (tmp_path / "one.json").write_text(json.dumps({"id": "Q1", "labels": {"en": {"language": "en", "value": label}}}))
    wikiparq("release", tmp_path / "one.json", "--store", tmp_path)
    part = tmp_path / "one/main/labels/en/part-0-of-1.parquet"
    values = pq.read_metadata(part).row_group(0).column(2)
    assert values.compression == codec
    flip_bit(part, (values.dictionary_page_offset or values.data_page_offset) + values.total_compressed_size - 1)

    with pytest.raises(OSError, match="CRC"):
        pq.read_table(part, page_checksum_verification=True)
    for command in (["get", "Q1"], ["subset", "--to", "part", "--ids", "-"]):
        message = wikiparq(*command, "--store", tmp_path, input=b"Q1", expect=1).stderr
        assert "labels/en/part-0-of-1.parquet is damaged" in message
