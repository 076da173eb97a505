"""The views in a release's `views.sql`."""

import shutil
from datetime import date

import duckdb
import pytest
from harness import QUIRKS, model, wikiparq
from small_world import (
    SMALL_SIZES,
    entity,
    manifest_of,
    place,
    quantity,
    release_of,
    statement,
    time,
    world,
    write_dump,
)
from views import views_of

NAMED = [
    entity("P1", {"en": "knows"}),
    entity(
        "Q1", {"aa": "A", "de": "D", "en": "E", "mul": "M"}, statement("P1", "Q4"), statement("P1", quantity(1, "Q5"))
    ),
    entity("Q2", {"aa": "A", "en": "E", "mul": "M"}),
    entity("Q3", {"aa": "A", "en": "E"}, statement("P31", "Q13442814"), statement("P1", "Q4")),
    entity("Q4", {"zu": "Z", "fr": "F", "de": "D"}),
    entity("Q5", {"zu": "Z", "fr": "F"}),
    entity("Q6", {}),
]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture(scope="module")
def named(store):
    return release_of(write_dump(store / "named.json", NAMED), store, "named")


@pytest.fixture(scope="module")
def quirks(store):
    return views_of(release_of(QUIRKS, store, "quirks"))


@pytest.fixture(scope="module")
def real(store, real_data):
    return views_of(release_of(real_data / "mixed.json.bz2", store, "real", "--languages=de", "--sites=dewiki"))


def views_of_values(folder, *values):
    dump = write_dump(folder / "dump.json", [entity("Q1", "one", *(statement("P1", value) for value in values))])
    return views_of(release_of(dump, folder / "store", "values"))


def names_in(query, view):
    return " ".join(":".join(row) for row in query(f"SELECT id, language, label FROM {view} ORDER BY id"))


def test_each_table_has_a_view_over_both_sets(store):
    entities = world()
    query = views_of(release_of(write_dump(store / "world.json", entities), store, "world", *SMALL_SIZES))
    for table in model.KEY_COLUMN.keys() - {"claims_labels"}:
        ids = [(row["id"],) for one in entities for row in model.rows(table, one)]
        assert sorted(query(f"SELECT id FROM {table}")) == sorted(ids), table


def test_views_of_absent_tables_are_empty_and_have_the_same_columns(store, quirks):
    query = views_of(release_of(QUIRKS, store, "nobody", "--claim=P31:Q404"))
    assert query("SHOW TABLES") == quirks("SHOW TABLES") != []
    for (view,) in query("SHOW TABLES"):
        assert query(f"FROM {view}") == []
        assert query(f"DESCRIBE {view}") == quirks(f"DESCRIBE {view}")


@pytest.mark.parametrize("table", ["labels", "claims_labels"])
def test_a_table_that_a_copy_lacks_is_an_error_and_names_come_from_the_other(named, tmp_path, table):
    wikiparq("download", tmp_path, "--store", named, "--tables", table)
    query = views_of(tmp_path)
    for lacking in ("FROM aliases", "SELECT count(*) FROM claims", "FROM truthy WHERE id = 'Q1'", "FROM times"):
        with pytest.raises(duckdb.Error, match="download that table"):
            query(lacking)
    assert query("SELECT label FROM best_labels WHERE id = 'P1'") == [("knows",)]


def test_finalise_brings_the_views_of_a_promoted_release_up_to_date(store):
    views = release_of(QUIRKS, store, "old") / "views.sql"
    current = views.read_text()
    views.unlink()
    wikiparq("finalise", "--store", store, "--name", "old")
    assert views.read_text() == current


@pytest.mark.parametrize("part", ["main/labels/aa", "main/labels/fr", "scholar/claims/all"])
def test_a_lost_part_is_an_error(named, tmp_path, part):
    copy = shutil.copytree(named, tmp_path / "copy")
    (copy / part / "part-0-of-1.parquet").unlink()
    # With a pattern, this file would stand in for it.
    shutil.copy(named / part / "part-0-of-1.parquet", copy / part / "other.parquet")
    with pytest.raises(duckdb.IOException, match=f"{part}/part-0-of-1.parquet"):
        views_of(copy)(f"SELECT count(id) FROM {part.split('/')[1]}")


def test_a_file_that_the_manifest_lacks_is_not_read(named, tmp_path):
    copy = shutil.copytree(named, tmp_path / "copy")
    shutil.copy(copy / "main/labels/en/part-0-of-1.parquet", copy / "main/labels/en/part-0-of-2.parquet")
    rows = sum(file["rows"] for file in manifest_of(copy)["files"] if file["table"] == "labels")
    assert views_of(copy)("SELECT count(*) FROM labels") == [(rows,)]


def test_truthy_has_the_best_rank_only(quirks):
    found = quirks("SELECT property, value FROM truthy WHERE id = 'Q24'")
    assert found == [("P17", "Q100"), ("P276", "Q2"), ("P276", "Q9")]


def test_truthy_has_a_value_for_coordinates(tmp_path):
    on_the_moon = place(0.5, -23)
    on_the_moon["value"]["globe"] = model.ENTITY_URI + "Q405"
    assert views_of_values(tmp_path, place(52.5, 13.4), on_the_moon)("SELECT value FROM truthy") == [
        ("Point(13.4 52.5)",),
        ("<http://www.wikidata.org/entity/Q405> Point(-23.0 0.5)",),
    ]


@pytest.mark.parametrize(
    ("view", "names"),
    [
        ("best_labels", "P1:en:knows Q1:en:E Q2:en:E Q3:en:E Q4:de:D Q5:fr:F"),
        ("best_labels_in('de')", "P1:en:knows Q1:de:D Q2:mul:M Q3:en:E Q4:de:D Q5:fr:F"),
        ("best_labels_in('zu')", "P1:en:knows Q1:mul:M Q2:mul:M Q3:en:E Q4:zu:Z Q5:zu:Z"),
        ("best_labels_in('de', any_language := false)", "P1:en:knows Q1:de:D Q2:mul:M Q3:en:E Q4:de:D"),
    ],
)
def test_best_labels_fall_back_to_mul_then_english_then_any_language(named, view, names):
    assert names_in(views_of(named), view) == names


def test_best_labels_name_what_a_subset_refers_to(named, store):
    wikiparq("subset", "--store", store, "--name", named.name, "--to", "one", "--ids", "-", input=b"Q1\n")
    assert names_in(views_of(store / "one"), "best_labels") == "P1:en:knows Q1:en:E Q4:de:D Q5:fr:F"


def test_best_labels_do_without_the_table_of_labels(tmp_path):
    dump = write_dump(tmp_path / "dump.json", NAMED)
    query = views_of(release_of(dump, tmp_path / "store", "bare", "--tables=claims,claims_labels"))
    assert query("FROM labels") == []
    assert names_in(query, "best_labels") == "P1:en:knows Q4:de:D Q5:fr:F"


def test_times_say_no_more_than_their_precision(tmp_path):
    query = views_of_values(tmp_path, *(time("+1952-03-11", precision) for precision in (14, 11, 10, 9, 8, 7, 6, 0)))
    assert query("SELECT precision, year, month, day, date FROM times") == [
        (14, 1952, 3, 11, date(1952, 3, 11)),
        (11, 1952, 3, 11, date(1952, 3, 11)),
        (10, 1952, 3, None, date(1952, 3, 1)),
        (9, 1952, None, None, date(1952, 1, 1)),
        *((precision, 1952, None, None, None) for precision in (8, 7, 6, 0)),
    ]


def test_odd_times_do_not_break_a_query(quirks):
    assert quirks("SELECT year, month, day, date FROM times WHERE id = 'Q21'") == [
        (-13_798_000_000, None, None, None),
        (2019, 11, None, date(2019, 11, 1)),
        (1585, 2, 30, None),
        (2013, 10, 28, date(2013, 10, 28)),
    ]


def test_quantities_and_coordinates_are_numbers(quirks):
    assert quirks("SELECT amount, unit FROM quantities WHERE id = 'Q20' LIMIT 2") == [(12, None), (-0.5, "Q35852")]
    places = quirks("SELECT latitude, longitude, precision FROM coordinates WHERE id = 'Q22' LIMIT 2")
    assert places == [(51, 5, 1), (38.7, 313, None)]


def test_every_real_value_is_typed(real):
    for view, column in [
        ("times", "year"),
        ("quantities", "amount"),
        ("coordinates", "latitude + longitude"),
        ("truthy WHERE snaktype = 'value'", "value"),
    ]:
        [(rows, typed)] = real(f"SELECT count(*), count({column}) FROM {view}")
        assert rows == typed > 0, view


def test_real_times_say_no_more_than_their_precision(real):
    assert real("SELECT count(*) > 0 FROM times WHERE precision < 10 AND time NOT LIKE '%-00-00T%'") == [(True,)]
    wrong = "(month IS NULL) <> (precision < 10) OR (day IS NULL) <> (precision < 11) OR date NOTNULL AND precision < 9"
    assert real(f"SELECT time, precision FROM times WHERE {wrong}") == []


def test_a_release_in_one_language_has_every_name(real):
    assert set(real("SELECT id, label FROM best_labels")) >= set(
        real("SELECT id, value FROM labels WHERE language = 'mul'")
    )
    ids = real("SELECT id FROM best_labels ORDER BY id")
    assert ids == real("SELECT DISTINCT id FROM labels ORDER BY id") != []
