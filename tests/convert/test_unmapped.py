"""What has no column goes to `unmapped` and is counted, and keys from the data stay text."""

import copy
import json
import re
from collections import Counter

import pytest
import yaml
from harness import wikiparq
from small_dumps import convert, item, json_lines, line, official, pointing, snak, statement, terms

TIME = {"time": "+2020-01-01T00:00:00Z", "timezone": 0, "before": 0, "after": 0, "precision": 11}
SOUND = item(
    1,
    pageid=1,
    lastrevid=1,
    descriptions=terms(en="a description"),
    aliases={"en": [{"language": "en", "value": "an alias"}]},
    sitelinks={"enwiki": {"site": "enwiki", "title": "A", "badges": ["Q7"]}},
    claims={
        "P1": [
            statement(
                "P1",
                "a",
                qualifiers={"P2": [snak("P2", TIME, "time")]},
                references=[{"hash": "ab", "snaks": {"P3": [snak("P3", "b")]}}],
            )
        ],
        "P4": [statement("P4", {"latitude": 1.5, "longitude": 2.5, "precision": 0.1}, "globecoordinate")],
    },
)
QUALIFIER = "claims.P1[0].qualifiers.P2[0]"
NOVELTY = {"a": [1, 2.5, None, True], "é": 'b"/\n'}

NEW_FIELDS = [
    "novelty",
    "labels.en.novelty",
    "descriptions.en.novelty",
    "aliases.en[0].novelty",
    "sitelinks.enwiki.novelty",
    "claims.P1[0].novelty",
    "claims.P1[0].mainsnak.novelty",
    "claims.P1[0].mainsnak.datavalue.novelty",
    f"{QUALIFIER}.novelty",
    f"{QUALIFIER}.datavalue.value.novelty",
    "claims.P1[0].references[0].novelty",
    "claims.P1[0].references[0].snaks.P3[0].novelty",
]
WRONG_TYPES = {
    "type": 7,
    "pageid": "1",
    "ns": 1.5,
    "lastrevid": 2**70,
    "title": ["A"],
    "labels": "none",
    "descriptions.en": "bare text",
    "aliases.en": {"language": "en", "value": "no list"},
    "sitelinks": [{"site": "enwiki"}],
    "sitelinks.enwiki.badges": "Q7",
    "claims": 7,
    "claims.P1": {"no": "list"},
    "claims.P1[0]": "no statement",
    "claims.P1[0].id": 7,
    "claims.P1[0].references": {"no": "list"},
    "claims.P1[0].qualifiers": [1],
    "claims.P1[0].mainsnak.hash": False,
    "claims.P1[0].mainsnak.datavalue": "bare text",
    f"{QUALIFIER}.datavalue.value.timezone": "UTC",
}


def changed(path, *value):
    """The sound entity with a value put at `path` or, without one, with that member taken out."""
    entity = parent = copy.deepcopy(SOUND)
    *steps, last = (int(step) if step.isdigit() else step for step in re.findall(r"[^.\[\]]+", path))
    for step in steps:
        parent = parent[step]
    if value:
        parent[last] = value[0]
    elif isinstance(parent, list) or last in parent:
        del parent[last]
    return entity


def numbered(entities):
    return [entity | {"id": f"Q{number}"} for number, entity in enumerate(entities, 101)]


def general(path):
    return re.sub(r"\.(en|enwiki|P\d+)\b", ".*", path).replace("[0]", "[]")


@pytest.mark.parametrize("values", [dict.fromkeys(NEW_FIELDS, NOVELTY), WRONG_TYPES], ids=["new", "wrong type"])
def test_a_value_is_kept_and_counted_and_the_rest_is_as_without_it(tmp_path, values):
    cases = [*values.items()] * 2
    entities = numbered(changed(path, value) for path, value in cases)
    outcome = convert(tmp_path, official(entities), chunks=7)
    assert outcome.unmapped() == [(entity["id"], *case) for entity, case in zip(entities, cases)]
    assert outcome.manifest["unmapped"] == Counter(general(path) for path, _ in cases)
    assert f"kept in unmapped: {len(cases)}" in outcome.stdout
    outcome.assert_holds(numbered(changed(path) for path, _ in cases))


def test_the_summary_counts_by_path_with_the_most_frequent_first(tmp_path):
    entities = numbered([changed("novelty", 1), *[changed("claims.P4[0].novelty", 1)] * 3])
    summary = convert(tmp_path, official(entities), chunks=3).stdout
    assert re.search(r"unmapped: 4\n +3  claims\.\*\[\]\.novelty\n +1  novelty\n", summary)


@pytest.mark.parametrize(
    ("kind", "value"),
    [("colour", {"rgb": "ff0000"}), ("colour", "red"), ("string", 7), ("string", {"id": "Q5"}), ("time", "today")],
)
def test_a_value_of_a_new_type_or_the_wrong_shape_is_kept_whole(tmp_path, kind, value):
    outcome = convert(tmp_path, line(item(1, claims={"P1": [statement("P1", value, kind)]})))
    assert outcome.unmapped() == [("Q1", "claims.P1[0].mainsnak.datavalue.value", value)]
    assert [(row["datavalue"], row["datavalue_type"]) for row in outcome.rows("claims")] == [(None, kind)]


def test_a_statement_without_a_main_snak_is_kept_whole_and_outranks_nothing(tmp_path):
    headless, sound = {"rank": "preferred", "novelty": 1}, statement("P1", "a")
    outcome = convert(tmp_path, line(item(1, claims={"P1": [headless, sound]})))
    assert outcome.unmapped() == [("Q1", "claims.P1[0]", headless)]
    outcome.assert_holds([item(1, claims={"P1": [sound]})])


def test_a_lexeme_has_its_claims_and_its_row_and_the_rest_is_kept(tmp_path):
    own = {"lemmas": terms(en="pond"), "language": "Q1860", "forms": [{"id": "L1-F1"}], "senses": [{"id": "L1-S1"}]}
    lexeme = {"type": "lexeme", "id": "L1", "claims": pointing(P1="Q1"), **own}
    outcome = convert(tmp_path, json_lines([lexeme]))
    outcome.assert_holds([lexeme])
    assert outcome.unmapped() == [("L1", *member) for member in own.items()]


def test_new_names_pass_through(tmp_path):
    entity = changed("claims.P1[0].mainsnak.datatype", "hologram") | {"type": "gadget", "id": "G1"}
    entity |= {"labels": terms(tlh="tlhIngan"), "sitelinks": {"moonwiki": {"site": "moonwiki", "title": "A"}}}
    outcome = convert(tmp_path, json_lines([entity]))
    outcome.assert_holds([entity])
    assert (outcome.unmapped(), outcome.manifest["unmapped"]) == ([], {})
    assert "unmapped" not in outcome.stdout


def test_a_field_that_differs_from_its_key_and_an_empty_key_are_kept(tmp_path):
    labels = {"de-ch": {"language": "de", "value": "Teich"}, "": {"language": "", "value": "nameless"}}
    outcome = convert(tmp_path, line(item(1, labels=labels)))
    assert outcome.rows("labels", "de-ch") == [{"id": "Q1", "language": "de-ch", "value": "Teich"}]
    assert outcome.unmapped() == [("Q1", "labels.de-ch.language", "de"), ("Q1", 'labels[""]', labels[""])]


def test_the_repeat_of_a_field_is_kept(tmp_path):
    outcome = convert(tmp_path, b'{"id":"Q1","title":"first","title":"second","id":"Q2"}')
    outcome.assert_holds([{"id": "Q1", "title": "first"}])
    assert outcome.unmapped() == [("Q1", "title", "second"), ("Q1", "id", "Q2")]


HOSTILE_KEYS = [
    *["../x", "../../../../x", "/abs", "a/b", "a%2Fb", "a\\b", ".", "..", ".hidden", "*", "a b", " ", "é", "k=v"],
    *["a: b #", "- x", "---", "no", "null", "1e3", "{{ x }}", "a|b", "`x`", "<script>", "it's", '"', "README.md"],
    *["a\nb", "\x00", "\x1b[2J", "\u2028", "\x85", "all", "default"],
]


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    labels = terms(**dict.fromkeys(HOSTILE_KEYS, "a"))
    links = {key: {"site": key, "title": "A"} for key in HOSTILE_KEYS}
    entities = [item(1, labels=labels, sitelinks=links, claims=pointing(P1="Q1")), {"id": "../Q2", "\x1b[2J\n": 1}]
    return convert(tmp_path_factory.mktemp("hostile"), official(entities), chunks=3), entities


def test_hostile_keys_stay_in_their_folders_and_come_back_as_they_were(hostile):
    outcome, entities = hostile
    store = outcome.folder.parent
    assert {path.name for path in store.parent.iterdir()} == {"store", "dump.json"}
    assert {path.name for path in store.iterdir()} == {"r", "_work", "latest.json"}
    for file in outcome.manifest["files"]:
        assert re.fullmatch(r"(main/\w+/[A-Za-z0-9_%-]+|unmapped)/part-0-of-1\.parquet", file["path"])
    outcome.assert_holds(entities)
    wikiparq("verify", "--store", store)
    assert set(json.loads(wikiparq("get", "Q1", "--json", "--store", store).stdout)["labels"]) == set(HOSTILE_KEYS)


@pytest.mark.parametrize("table", ["labels", "links", "claims_labels"])
def test_hostile_keys_stay_text_in_cards(hostile, table):
    card = (hostile[0].folder / "main" / table / "README.md").read_text()
    _, header, body = re.split(r"(?m)^---\n", card, maxsplit=2)
    names = [config["config_name"] for config in yaml.safe_load(header)["configs"]]
    assert all(isinstance(name, str) for name in names)
    assert len(set(names)) == len(names) >= len(HOSTILE_KEYS)
    assert not re.search(r"[\x00\x1b]|<script>", re.sub(r"`+[^`\n]*`+", "", body))


def test_control_characters_do_not_reach_the_terminal(hostile, tmp_path):
    assert "\x1b" not in hostile[0].stdout + hostile[0].stderr
    refused = convert(tmp_path, json_lines([item(1), b'{"id":"\\u001b[2J",}']), expect=1)
    refused.assert_refused("[2J")
    assert "\x1b" not in refused.stderr
