"""`views.sql`, every recipe in the docs, and shell completions."""

import re
import subprocess
from datetime import date

import duckdb
import pytest
from harness import QUIRKS, ROOT, model, wikiparq
from small_world import JOURNAL, SMALL_PIECES, entity, landmarks, release_of, statement, world, write_dump

PAGE = (ROOT / "docs/recipes.md").read_text()
RECIPES = {title: recipe for title, *recipe in re.findall(r"(?ms)^### (.*?)\n.*?```(\w+)\n(.*?)```", PAGE)}
CAST = [
    *(one for one in landmarks() if one["id"] not in {"Q30", "Q904"}),
    entity("Q70", {"mul": "Quayside", "en": "Quay"}, statement("P31", "Q902"), statement("P31", "Q901")),
    entity("Q71", {"de": "Öde"}, statement("P31", "Q906")),
]
ANSWERS = {
    "An entity's statements, with names": [
        ("instance of", "human"),
        ("date of birth", "+1952-03-11T00:00:00Z"),
        ("place of birth", "Millbrook"),
        ("VIAF ID", "113230702"),
    ],
    "Entities by their Wikipedia title": [("Q42", "Ada Pond")],
    "From an external identifier to an entity": [("Q42", "113230702")],
    "Humans born in the 1950s": [("Q42", "Ada Pond", date(1952, 3, 11))],
    "Instances of a class and of its subclasses": [("Q64",), ("Q70",)],
    "Places in a box": [("Q64", 52.5, 13.4)],
    "Population over time, from qualifiers": [
        ("Q64", "+1990-00-00T00:00:00Z", 3000),
        ("Q64", "+2020-06-00T00:00:00Z", 3500),
    ],
    "The most cited sources, from references": [(JOURNAL, 1)],
    "Quantities with the name of their unit": [("Q64", "P2046", 891, "square kilometre")],
    "Names in English, else in `mul`": [
        *((one["id"], one["labels"]["en"]["value"]) for one in CAST if "en" in one["labels"]),
        ("Q31", "Sudia"),
    ],
    "The largest classes": [(kind, 1) for kind in ("Q5", "Q515", "Q6256", "Q13442814", "Q901", "Q902", "Q906")],
    "One entity's statements": [("P31", "Q5"), ("P19", "Q64")],
    "Wikipedia titles with descriptions": [("Q42", "Ada Pond", "made-up writer")],
}


def views_of(release):
    """A function from a query to its rows."""
    connection = duckdb.connect(config={"threads": 1})
    connection.execute(f"SET file_search_path = '{release}'")
    connection.execute((release / "views.sql").read_text())
    return lambda query: connection.execute(query).fetchall()


def cook(title, release, monkeypatch):
    language, code = RECIPES[title]
    if language == "sql":
        return views_of(release)(code)
    monkeypatch.chdir(release)
    exec(code, names := {})  # noqa: S102
    return [tuple(row) for row in names["result"].to_numpy()]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture(scope="module")
def cast(store):
    return release_of(write_dump(store / "cast.json", CAST), store, "cast")


@pytest.fixture(scope="module")
def quirks(store):
    return views_of(release_of(QUIRKS, store, "quirks"))


@pytest.fixture(scope="module")
def real(store, real_data):
    return release_of(real_data / "mixed.json.bz2", store, "real", "--languages=en,de", "--sites=enwiki")


def test_every_block_on_the_page_has_an_answer():
    assert list(RECIPES) == list(ANSWERS)
    assert PAGE.count("```") == 2 * len(RECIPES)


@pytest.mark.parametrize("title", RECIPES)
def test_recipes_give_the_right_answers(cast, title, monkeypatch):
    assert sorted(cook(title, cast, monkeypatch)) == sorted(ANSWERS[title])


@pytest.mark.parametrize("title", RECIPES)
def test_recipes_find_something_among_real_entities(real, title, monkeypatch):
    assert cook(title, real, monkeypatch)


def test_each_table_has_a_view_over_both_sets(store):
    entities = world()
    query = views_of(release_of(write_dump(store / "world.json", entities), store, "world", *SMALL_PIECES))
    for table in model.KEY_COLUMN.keys() - {"claims_labels"}:
        ids = [(row["id"],) for one in entities for row in model.rows(table, one)]
        assert sorted(query(f"SELECT id FROM {table}")) == sorted(ids), table


def test_views_of_absent_tables_are_empty_and_have_the_same_columns(store, quirks):
    query = views_of(release_of(QUIRKS, store, "nobody", "--claim=P31:Q404"))
    assert query("SHOW TABLES") == quirks("SHOW TABLES") != []
    for (view,) in query("SHOW TABLES"):
        assert query(f"FROM {view}") == []
        assert query(f"DESCRIBE {view}") == quirks(f"DESCRIBE {view}")


def test_truthy_has_the_best_rank_only(quirks):
    found = quirks("SELECT property, value FROM truthy WHERE id = 'Q24'")
    assert found == [("P17", "Q100"), ("P276", "Q2"), ("P276", "Q9")]


def test_best_labels_fall_back_to_mul_and_then_to_english(cast):
    query, ids = views_of(cast), "WHERE id IN ('Q31', 'Q42', 'Q70', 'Q71') ORDER BY id"
    assert query(f"SELECT label FROM best_labels {ids}") == [("Sudia",), ("Ada Pond",), ("Quay",)]
    in_german = query(f"SELECT label, language FROM best_labels_in('de') {ids}")
    assert in_german == [("Sudia", "mul"), ("Ada Pond", "en"), ("Quayside", "mul"), ("Öde", "de")]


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
    query = views_of(real)
    for view, column in [("times", "year"), ("quantities", "amount"), ("coordinates", "latitude + longitude")]:
        [(rows, typed)] = query(f"SELECT count(*), count({column}) FROM {view}")
        assert rows == typed > 0


@pytest.mark.parametrize("shell", ["bash", "elvish", "fish", "powershell", "zsh"])
def test_completions_know_commands_and_flags(shell):
    script = wikiparq("completions", shell).stdout
    assert "subset" in script and "instance-of" in script


def test_bash_completes_a_flag():
    press_tab = "COMP_WORDS=(wikiparq release --lang) COMP_CWORD=2; _wikiparq wikiparq --lang release; echo $COMPREPLY"
    script = wikiparq("completions", "bash").stdout + press_tab
    assert subprocess.check_output(["bash"], input=script, text=True) == "--languages\n"
