"""Every recipe in the docs, and shell completions."""

import re
import shutil
import subprocess

import pytest
from harness import ROOT, wikiparq
from small_world import (
    ARTICLE,
    JOURNAL,
    entity,
    landmarks,
    quantity,
    release_of,
    snak,
    statement,
    time,
    write_dump,
)
from views import views_of

PAGE = (ROOT / "docs/recipes.md").read_text()
RECIPES = {title: recipe for title, *recipe in re.findall(r"(?ms)^### (.*?)\n.*?```(\w+)\n(.*?)```", PAGE)}
# The first block of Python, which the others build on.
PRELUDE = re.findall(r"(?s)```python\n(.*?)```", PAGE)[0]


def valueless(prop, kind="somevalue"):
    return {"snaktype": kind, "property": prop}


def without_value(prop, kind="somevalue"):
    return {"mainsnak": valueless(prop, kind), "type": "statement", "rank": "normal"}


def viaf(number, rank):
    return statement("P214", {"type": "string", "value": number}, rank)


def counted(*times):
    return {"qualifiers": {"P585": [*(snak("P585", one) for one in times), valueless("P585")]}}


def born(entity_id, day, precision, rank="normal"):
    return entity(entity_id, {"fr": "Né"}, statement("P31", "Q5"), statement("P569", time(day, precision), rank))


LANDMARKS = {one["id"]: one for one in landmarks() if one["id"] not in {"Q30", "Q904"}}
# P40 has no label.
LANDMARKS["Q42"]["claims"] |= {"P40": [without_value("P40", "novalue")], "P17": [statement("P17", "Q31", "deprecated")]}
CAST = [
    *LANDMARKS.values(),
    entity("Q70", {"mul": "Quayside", "en": "Quay"}, statement("P31", "Q902"), statement("P31", "Q901")),
    entity(
        "Q71",
        {"de": "Öde"},
        statement("P31", "Q906"),
        statement("P1082", quantity(20)) | counted(time("+0100-01-01", 9), time("-0050-00-00", 9)),
        statement("P1082", quantity(30)) | counted(time("+1900-00-00", 7)),
        without_value("P1082") | counted(time("+1800-00-00", 9)),
        statement("P2046", quantity(2, "Q71")),
        statement("P2046", quantity(3, "Q404")),
    ),
    entity(
        "Q72",
        {},
        without_value("P31"),
        statement("P31", ARTICLE),
        *(viaf(*one) for one in [("1", "preferred"), ("2", "normal"), ("3", "deprecated")]),
        without_value("P214", "novalue")
        | {"references": [{"snaks": {"P248": [snak("P248", "Q70"), snak("P248", JOURNAL), valueless("P248")]}}]},
    )
    | {"sitelinks": {"enwiki": {"site": "enwiki", "title": "On Ponds", "badges": []}}},
    born("Q80", "+1955-01-01", 9),
    born("Q81", "+1950-01-01", 8),
    born("Q82", "+1950-01-01", 7),
    born("Q83", "+1955-05-05", 11, "deprecated"),
]
ANSWERS = {
    "An entity's statements, with names": [
        ("instance of", "human"),
        ("date of birth", "+1952-03-11T00:00:00Z"),
        ("place of birth", "Millbrook"),
        ("VIAF ID", "113230702"),
        ("P40", "novalue"),
    ],
    "Entities by their Wikipedia title": [("Q42", "Ada Pond")],
    "From an external identifier to an entity": [("Q42", "113230702"), ("Q72", "1"), ("Q72", "2")],
    "Humans born in the 1950s": [
        ("Q42", "Ada Pond", 1952, 3, 11, 11),
        ("Q80", "Né", 1955, None, None, 9),
        ("Q81", "Né", 1950, None, None, 8),
    ],
    "Instances of a class and of its subclasses": [("Q64",), ("Q70",)],
    "Places in a box": [("Q64", 52.5, 13.4)],
    "Population over time, from qualifiers": [
        ("Q64", 1990, 3000),
        ("Q64", 2020, 3500),
        ("Q71", -50, 20),
        ("Q71", 100, 20),
    ],
    "The most cited sources, from references": [(JOURNAL, 2), ("Q70", 1)],
    "Quantities with the name of their unit": [
        ("Q64", "P2046", 891, "square kilometre"),
        ("Q71", "P2046", 2, "Öde"),
        ("Q71", "P2046", 3, "Q404"),
    ],
    "Polars: names in English, else in `mul`": [
        *((one["id"], one["labels"]["en"]["value"]) for one in CAST if "en" in one["labels"]),
        ("Q31", "Sudia"),
    ],
    "Polars: the largest classes": [
        ("Q5", 5),
        (ARTICLE, 2),
        *((kind, 1) for kind in ("Q515", "Q6256", "Q901", "Q902", "Q906")),
    ],
    "pandas: the entities that one entity points to": [("P31", "Q5"), ("P19", "Q64")],
    "pandas: Wikipedia titles with descriptions": [("Q42", "Ada Pond", "made-up writer"), ("Q72", "On Ponds", "")],
}
FLAT_COPY = "A flat copy, without hyphens"


def cook(title, release, monkeypatch):
    language, code = RECIPES[title]
    if language == "sql":
        return views_of(release)(code)
    monkeypatch.chdir(release)
    exec(PRELUDE + code, names := {})  # noqa: S102
    return [tuple(row) for row in names["result"].to_numpy()]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture(scope="module")
def cast(store):
    return release_of(write_dump(store / "cast.json", CAST), store, "cast")


@pytest.fixture(scope="module")
def real(store, real_data):
    return release_of(real_data / "mixed.json.bz2", store, "real", "--languages=en,de", "--sites=enwiki")


def test_every_block_on_the_page_has_an_answer():
    assert list(RECIPES) == [*ANSWERS, FLAT_COPY]
    assert PAGE.count("```") == 2 * len([PRELUDE, *RECIPES])


@pytest.mark.parametrize("title", ANSWERS)
def test_recipes_give_the_right_answers(cast, title, monkeypatch):
    assert sorted(cook(title, cast, monkeypatch)) == sorted(ANSWERS[title])


@pytest.mark.parametrize("title", RECIPES)
def test_recipes_find_something_among_real_entities(real, title, monkeypatch):
    assert cook(title, real, monkeypatch)


def test_the_first_recipe_has_the_same_names_on_a_subset(cast, store, monkeypatch):
    wikiparq("subset", "--store", store, "--name", cast.name, "--to", "humans", "--instance-of", "Q5")
    title = next(iter(RECIPES))
    assert sorted(cook(title, store / "humans", monkeypatch)) == sorted(ANSWERS[title])


@pytest.mark.parametrize("title", [title for title, (language, _) in RECIPES.items() if language == "python"])
def test_a_lost_part_is_an_error_in_python_recipes(cast, title, tmp_path, monkeypatch):
    copy = shutil.copytree(cast, tmp_path / "copy")
    shutil.rmtree(copy / "scholar")
    with pytest.raises(FileNotFoundError, match="scholar/"):
        cook(title, copy, monkeypatch)


def test_flat_copies_have_no_hyphen_and_no_nesting(cast, tmp_path):
    query, copy = views_of(cast), tmp_path / "flat.parquet"
    for rows in ["FROM times", "FROM quantities", "FROM coordinates", RECIPES[FLAT_COPY][1]]:
        query(f"COPY ({rows}) TO '{copy}'")
        assert all(re.fullmatch(r"\w+", name + kind) for name, kind, *_ in query(f"DESCRIBE FROM '{copy}'"))
    assert query(f"SELECT value FROM '{copy}' WHERE id = 'Q42' AND property = 'P19'") == [("Q64",)]


@pytest.mark.parametrize("shell", ["bash", "elvish", "fish", "powershell", "zsh"])
def test_completions_know_commands_and_flags(shell):
    script = wikiparq("completions", shell).stdout
    assert "subset" in script and "instance-of" in script


def test_bash_completes_a_flag():
    press_tab = "COMP_WORDS=(wikiparq release --lang) COMP_CWORD=2; _wikiparq wikiparq --lang release; echo $COMPREPLY"
    script = wikiparq("completions", "bash").stdout + press_tab
    assert subprocess.check_output(["bash"], input=script, text=True) == "--languages\n"
