"""Processed tables as a source: Parquet chunks with one row per entity."""

import base64
import shutil

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import (
    QUIRKS,
    assert_matches_model,
    assert_same_rows,
    model,
    model_rows,
    parquet_hashes,
    published_rows,
    tool,
)
from operating import TABLES, Store, stamps
from small_dumps import item
from small_world import write_dump

ALONE = [table for table in TABLES if table != "entities"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("processed")
    tool("make-processed", QUIRKS, folder, "--chunk", 4)
    return folder


@pytest.fixture(scope="module")
def original_alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    tool("make-processed", QUIRKS, folder, "--chunk", 2, "--no-release")
    return folder


@pytest.fixture
def tables(original, tmp_path):
    """The sample as a processed release that the test may change."""
    return shutil.copytree(original, tmp_path / "tables")


@pytest.fixture
def alone(original_alone, tmp_path):
    """The same without a release."""
    return shutil.copytree(original_alone, tmp_path / "tables")


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


def convert(table, schema, path):
    pq.write_table(pa.Table.from_pylist(table.to_pylist(), schema), path)


def declare(table, schema, path):
    """Only the footer tells a view from a string, and pyarrow cannot write nested views itself."""
    with pq.ParquetWriter(path, table.schema, store_schema=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"ARROW:schema": base64.b64encode(schema.serialize().to_pybytes())})


def retype(folder, change, pattern="*.parquet", write=convert):
    """Rewrites chunks with `change` applied to every type in their schema, innermost first."""

    def changed(kind):
        if pa.types.is_struct(kind):
            kind = pa.struct([field.with_type(changed(field.type)) for field in kind])
        elif pa.types.is_list(kind):
            kind = pa.list_(changed(kind.value_type))
        return change(kind)

    for path in folder.rglob(pattern):
        table = pq.read_table(path)
        schema = pa.schema(changed(pa.struct(table.schema)))
        write(table, schema, path)


def on_structs(change):
    return lambda kind: pa.struct(change(list(kind))) if pa.types.is_struct(kind) else kind


def with_types(text, sequence):
    return lambda kind: text if kind == pa.string() else sequence(kind.value_type) if pa.types.is_list(kind) else kind


def without(name, beside):
    """Drops a field from the structs that also have another."""
    return on_structs(lambda fields: [f for f in fields if f.name != name or beside not in [g.name for g in fields]])


def replace_rows(path, rows):
    pq.write_table(pa.Table.from_pylist(rows, pq.read_schema(path)), path)


def only_chunk(tables, table, rows):
    """Leaves `main` with just these rows of a table."""
    for path in tables.glob(f"main/{table}/*"):
        replace_rows(path, rows if path.name == "chunk_0.parquet" else [])


def sample_rows(table, set_name=None):
    entities = model.entities(QUIRKS)
    members = [entity for entity in entities if set_name in (None, model.set_of(entity))]
    return model_rows(table, members, {entity["id"]: entity for entity in entities})


def assert_is_sample_alone(store):
    assert {path.name for path in store.published.glob("main/*")} == set(ALONE)
    assert not (store.published / "scholar").exists()
    for table in ALONE:
        assert_same_rows(table, published_rows(store.published, "main", table), sample_rows(table))


def test_a_processed_release_gives_the_bytes_of_its_dump(make_dump, store, tmp_path):
    dump, from_dump = make_dump(1), store.named("dump")
    tool("make-processed", dump, tmp_path / "tables", "--chunk", 300)
    store("release", tmp_path / "tables")
    assert_matches_model(dump, store.published)
    from_dump("release", dump)
    assert parquet_hashes(store.published).items() <= parquet_hashes(from_dump.published).items()


@pytest.mark.parametrize("stages", [("resume",), ("group", "finalise", "promote")], ids="-".join)
def test_tables_without_a_release_are_one_set_whose_claims_labels_lose_their_repeats(alone, store, stages):
    rows = sum(pq.read_metadata(path).num_rows for path in alone.glob("claims_labels/*"))
    assert rows > sum(map(len, sample_rows("claims_labels").values()))
    store("partition", alone)
    for stage in stages:
        store(stage)
    assert_is_sample_alone(store)
    store("verify")


def test_a_deleted_refs_sidecar_changes_nothing(tables, store):
    store("partition", tables)
    max(store.work.glob("main/claims_refs/*"), key=lambda path: pq.read_metadata(path).num_rows).unlink()
    store.finish()
    assert_matches_model(QUIRKS, store.published)


def rewrite_with_polars(folder):
    for path in folder.rglob("*.parquet"):
        pl.read_parquet(path.read_bytes()).write_parquet(path)


def stored_with(**options):
    return lambda folder: [pq.write_table(pq.read_table(path), path, **options) for path in folder.rglob("*.parquet")]


def as_map(kind):
    is_pairs = pa.types.is_list(kind) and getattr(kind.value_type, "names", None) == ["key", "value"]
    return pa.map_(pa.string(), kind.value_type["value"].type) if is_pairs else kind


REWRITES = {
    "polars": rewrite_with_polars,
    "reversed-fields": lambda folder: retype(folder, on_structs(lambda fields: fields[::-1])),
    "large": lambda folder: retype(folder, with_types(pa.large_string(), pa.large_list)),
    "string-views": lambda folder: retype(folder, with_types(pa.string_view(), pa.large_list), write=declare),
    "list-views": lambda folder: retype(folder, with_types(pa.string(), pa.list_view)),
    "dictionaries": lambda folder: retype(folder, with_types(pa.dictionary(pa.int32(), pa.string()), pa.list_)),
    "maps": lambda folder: retype(folder, as_map),
    "null-extras": lambda folder: retype(folder, on_structs(lambda fields: [pa.field("new", pa.string()), *fields])),
    "tiny-row-groups": stored_with(row_group_size=1, data_page_version="2.0"),
    **{codec: stored_with(compression=codec) for codec in ("none", "snappy", "gzip", "lz4", "brotli")},
}


@pytest.mark.parametrize("rewrite", REWRITES)
def test_chunks_are_flattened_by_their_own_schema(tables, store, rewrite):
    REWRITES[rewrite](tables)
    store("release", tables)
    assert_matches_model(QUIRKS, store.published)
    assert store.manifest["unmapped"] == {}


@pytest.mark.parametrize("rewrite", ["polars", "reversed-fields", "string-views"])
def test_chunks_of_one_table_may_differ_in_schema(alone, store, tmp_path, rewrite):
    other = shutil.copytree(alone, tmp_path / "other")
    REWRITES[rewrite](other)
    for path in other.glob("*/chunk_[1357].parquet"):
        shutil.copy(path, alone / path.relative_to(other))
    store("release", alone)
    assert_is_sample_alone(store)


def test_types_that_a_writer_infers_from_the_values_are_read(tables, store):
    """A field that is null throughout a chunk then has the null type."""
    for path in tables.rglob("*.parquet"):
        pq.write_table(pa.Table.from_pylist(pq.read_table(path).to_pylist()), path)
    store("release", tables)
    assert_matches_model(QUIRKS, store.published)


@pytest.mark.parametrize(
    ("table", "field", "beside", "column"),
    [
        ("links", "badges", "title", "badges"),
        ("claims", "id", "mainsnak", "statement_id"),
        ("claims", "qualifiers-order", "mainsnak", "qualifiers-order"),
        ("entities", "modified", "id", "modified"),
    ],
)
def test_an_absent_field_is_null(tables, store, table, field, beside, column):
    retype(tables, without(field, beside), f"{table}/*.parquet")
    store("release", tables)
    expected = {key: [row | {column: None} for row in rows] for key, rows in sample_rows(table, "main").items()}
    assert expected != sample_rows(table, "main")
    assert_same_rows(table, published_rows(store.published, "main", table), expected)


def test_extra_fields_are_kept_as_unmapped(tables, store):
    link = {"site": "enwiki", "title": "One", "url": "to the page"}
    only_chunk(tables, "links", [])
    rows = [{"id": "Q1", "origin": 7, "sitelinks": [{"key": "enwiki", "value": link}]}]
    pq.write_table(pa.Table.from_pylist(rows), tables / "main/links/chunk_0.parquet")
    store("release", tables)
    published = {"enwiki": [{"id": "Q1", "site": "enwiki", "title": "One", "badges": None}]}
    assert published_rows(store.published, "main", "links") == published
    unmapped = pq.read_table(store.published / "unmapped").to_pylist()
    found = {(row["id"], row["path"].split(".")[-1], row["json"]) for row in unmapped}
    assert found == {("Q1", "origin", "7"), ("Q1", "url", '"to the page"')}


def test_null_terms_and_links_are_dropped_and_counted(tables, store):
    def pairs(*pairs):
        return [{"key": key, "value": value} for key, value in pairs]

    labels = [("Q1", pairs(("en", "one"), ("de", None), (None, "no key"))), (None, pairs(("en", "no id")))]
    labels += [("Q2", None), ("Q3", []), ("Q4", [None])]
    only_chunk(tables, "labels", [{"id": subject, "labels": terms} for subject, terms in labels])
    only_chunk(tables, "aliases", [{"id": "Q1", "aliases": pairs(("en", ["a", None, "b"]), ("de", None))}])
    links = pairs(("enwiki", {"site": "enwiki", "title": "One"}), ("dewiki", {"site": "dewiki"}), ("frwiki", None))
    only_chunk(tables, "links", [{"id": "Q1", "sitelinks": links}])
    store("release", tables)

    def texts(table, column):
        keys = published_rows(store.published, "main", table)
        return {key: [row[column] for row in rows] for key, rows in keys.items()}

    assert texts("labels", "value") == {"en": ["one"]}
    assert texts("aliases", "value") == {"en": ["a", "b"]}
    assert texts("links", "title") == {"enwiki": ["One"]}
    assert store.manifest["counts"]["null_rows"] == {"labels": 4, "aliases": 1, "links": 2}


def test_null_claims_labels_are_dropped_and_counted(alone, store):
    path = alone / "claims_labels/chunk_0.parquet"
    row = {"field": "labels", "ref": "Q404", "language": "en", "label": "lost"}
    replace_rows(path, pq.read_table(path).to_pylist() + [row | {name: None} for name in ("ref", "language", "label")])
    store("release", alone)
    assert_is_sample_alone(store)
    assert store.manifest["counts"]["null_rows"] == {"claims_labels": 3}


def test_no_null_removes_an_entity_or_a_statement(tables, store):
    only_chunk(tables, "entities", [{"id": "Q1"}, {"id": None, "type": "item"}])
    statements = [{"mainsnak": {"property": "P1"}}, {"mainsnak": None, "id": "Q1$a", "rank": "normal"}]
    only_chunk(tables, "claims", [{"id": "Q1", "claims": [{"key": "P1", "value": statements}]}])
    store("release", tables)
    assert [row["type"] for row in published_rows(store.published, "main", "entities")["all"]] == ["item", None]
    claims = published_rows(store.published, "main", "claims")["all"]
    assert [(row["property"], row["statement_id"]) for row in claims] == [("P1", None), (None, "Q1$a")]
    store("verify")


BREAKS = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-100]),
    "empty": lambda path: path.write_bytes(b""),
    "zeroed-pages": lambda path: path.write_bytes(b"PAR1" + bytes(200) + path.read_bytes()[204:]),
    "no-id": lambda path: pq.write_table(pq.read_table(path).drop_columns("id"), path),
    "not-a-list": lambda path: pq.write_table(pa.table({"id": ["Q1"], "labels": ["flat"]}), path),
    "missing": lambda path: path.unlink(),
}


@pytest.mark.parametrize("fault", BREAKS)
def test_a_broken_chunk_fails_by_name_and_can_be_replaced(tables, original, store, fault):
    broken = "main/labels/chunk_1.parquet"
    BREAKS[fault](tables / broken)
    assert broken in store("partition", tables, expect=1).stderr
    chunks = store.status()["chunks"]
    assert chunks["done"] == chunks["total"] - 1
    assert "main chunk_1" in store("finalise", expect=1).stderr

    done = stamps(store.work, "audit/*/*")
    shutil.copy(original / broken, tables / broken)
    store("release", tables)
    assert done.items() < stamps(store.work, "audit/*/*").items()
    assert_matches_model(QUIRKS, store.published)


def test_a_chunk_that_was_replaced_before_resume_is_not_taken_for_a_change(tables, original, store):
    broken = "main/labels/chunk_1.parquet"
    BREAKS["truncated"](tables / broken)
    store("release", tables, expect=1)
    shutil.copy(original / broken, tables / broken)
    store("resume")
    assert_matches_model(QUIRKS, store.published)
    store("release", tables)


def test_a_complete_chunk_that_has_changed_is_refused(tables, store):
    store("partition", tables)
    replace_rows(tables / "main/labels/chunk_0.parquet", [])
    refusal = store("release", tables, expect=1).stderr
    assert "main chunk_0" in refusal and "--restart" in refusal


def test_a_release_may_lack_a_set(tables, store):
    shutil.rmtree(tables / "scholar")
    store("release", tables)
    assert_same_rows("claims", published_rows(store.published, "main", "claims"), sample_rows("claims", "main"))
    assert {file["set"] for file in store.manifest["files"]} == {"main"}


def test_folders_that_are_neither_form_are_refused(tables, original_alone, store, tmp_path):
    (tmp_path / "nothing").mkdir()
    assert "chunk_N.parquet" in store("release", tmp_path / "nothing", expect=1).stderr
    shutil.copytree(original_alone / "labels", tables / "labels")
    assert "both with and without a set" in store("release", tables, expect=1).stderr
    assert not stamps(store.root)


@pytest.mark.parametrize("stages", [("finalise",), ("group", "finalise")], ids="-".join)
def test_chunk_numbers_past_9999_keep_their_order(store, tmp_path, stages):
    """One id has an alias in every chunk, so the published rows show the order in which the chunks were merged."""
    numbers, tables = [2, 10, 999, 9_999, 10_000, 10_001, 100_000], tmp_path / "tables"
    tool("make-processed", write_dump(tmp_path / "dump.json", [item(1)]), tables, "--no-release")
    for first in list(tables.glob("*/chunk_0.parquet")):
        for number in numbers:
            shutil.copy(first, first.with_name(f"chunk_{number}.parquet"))
        first.unlink()
    for number in numbers:
        aliases = [{"key": "en", "value": [str(number)]}]
        replace_rows(tables / f"aliases/chunk_{number}.parquet", [{"id": "Q1", "aliases": aliases}])
    store("partition", tables)
    for folder in ("results/aliases/en", "audit/aliases"):
        assert set(stamps(store.work / "main" / folder)) == {f"chunk_{number}.parquet" for number in numbers}
    for stage in (*stages, "promote"):
        store(stage)
    assert [int(row["value"]) for row in published_rows(store.published, "main", "aliases")["en"]] == numbers
