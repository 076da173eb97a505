"""Repeated keys, the API's replies, and JSON that only looks like Wikibase's."""

import json
import os
import re
import subprocess

import pytest
from harness import BINARIES, ROOT, environment, wikiparq
from small_dumps import ARTICLE, Outcome, convert, item, json_lines, line, pointing, release, snak, statement, terms

CASES = ROOT / "tests/data/odd"
LINK = {"site": "enwiki", "title": "First", "badges": []}
SOUND = item(
    1,
    descriptions=terms(de="first"),
    aliases={"fr": [{"language": "fr", "value": "first"}]},
    sitelinks={"enwiki": LINK},
    claims={
        "P1": [
            statement(
                "P1",
                "first",
                qualifiers={"P2": [snak("P2", "first")]},
                references=[{"snaks": {"P3": [snak("P3", "first")]}}],
            )
        ]
    },
)
# By path: a map of one key, and a later value for that key.
REPEATS = {
    "labels.en": (SOUND["labels"], terms(en="later")["en"]),
    "descriptions.de": (SOUND["descriptions"], terms(de="later")["de"]),
    "aliases.fr": (SOUND["aliases"], [{"language": "fr", "value": "later"}]),
    "sitelinks.enwiki": (SOUND["sitelinks"], LINK | {"title": "Later"}),
    "claims.P1": (SOUND["claims"], [statement("P1", "later", rank="preferred")]),
    "claims.P1[0].qualifiers.P2": ({"P2": [snak("P2", "first")]}, [snak("P2", "later")]),
    "claims.P1[0].references[0].snaks.P3": ({"P3": [snak("P3", "first")]}, [snak("P3", "later")]),
}


def thing(number):
    return item(number, f"thing Q{number}")


def with_more(text, members, *later):
    """Adds (key, value) pairs to the end of a map in an entity's text."""
    assert text.count(line(members)) == 1
    more = b"".join(b"," + line(key) + b":" + line(value) for key, value in later)
    return text.replace(line(members), line(members)[:-1] + more + b"}")


def get(outcome, *arguments):
    return wikiparq("get", "--store", outcome.folder.parent, *arguments).stdout


@pytest.mark.parametrize("path", REPEATS)
def test_the_first_use_of_a_key_wins_and_the_later_is_kept_whole(tmp_path, path):
    members, later = REPEATS[path]
    outcome = convert(tmp_path, with_more(line(SOUND), members, (*members, later)))
    outcome.assert_holds([SOUND])
    assert outcome.unmapped() == [("Q1", path, later)]
    assert "later" not in get(outcome, "Q1").lower()
    assert json.loads(get(outcome, "--json", "Q1")) == SOUND


def test_a_repeat_is_found_among_many_keys_and_however_it_is_spelled(tmp_path):
    labels = terms(**{f"x-{number}": "first" for number in range(40)})
    later = [(b'"x-0"', {"value": "second"}), (b'"\\u0078-39"', {"value": "escaped"}), (b'"x-0"', {"value": "third"})]
    other = item(2, labels=terms(**{"x-0": "another entity's"}))
    outcome = convert(tmp_path, json_lines([with_more(line(item(1, labels=labels)), labels, *later), other]))
    outcome.assert_holds([item(1, labels=labels), other])
    assert [(path, term["value"]) for _, path, term in outcome.unmapped()] == [
        ("labels.x-0", "second"),
        ("labels.x-39", "escaped"),
        ("labels.x-0", "third"),
    ]


def test_a_repeated_property_changes_neither_truthy_nor_the_set_nor_what_a_claim_selects(tmp_path):
    outcome = release(tmp_path, CASES / "duplicate-keys.json")
    assert [(row["id"], row["datavalue"]["id"], row["truthy"]) for row in outcome.rows("claims")] == [
        ("Q1", "Q2", True),
        ("Q2", "Q1", True),
    ]
    assert [path for _, path, _ in outcome.unmapped()] == ["labels.en", "sitelinks.enwiki", "claims.P1"]

    (folder := tmp_path / "sets").mkdir()
    human = item(1, claims=pointing(P31="Q5"))
    text = with_more(line(human), human["claims"], *pointing(P31=ARTICLE).items())
    impostor = text.replace(b'"Q5"', b'"Q6"').replace(ARTICLE.encode(), b"Q5").replace(b'"Q1"', b'"Q2"')
    convert(folder, json_lines([text, impostor]), "--claim", "P31:Q5").assert_holds([human])


def test_a_snak_without_a_property_takes_its_key(tmp_path):
    outcome = convert(tmp_path, re.sub(rb'"property":"P\d",', b"", line(SOUND)))
    outcome.assert_holds([SOUND])
    assert outcome.unmapped() == []


def test_a_property_that_comes_from_the_key_is_named(tmp_path):
    outcome = release(tmp_path, CASES / "snak-without-property.json")
    assert [row["property"] for row in outcome.rows("claims")] == ["P31"]
    assert [row["label"] for row in outcome.rows("claims_labels", "en")] == ["thing P31", "thing Q5"]


def test_a_missing_title_in_a_reply_is_kept_and_the_rest_converts(tmp_path):
    outcome = release(tmp_path, CASES / "api-missing-title.json")
    outcome.assert_holds([thing(1)])
    ((entity_id, path, value),) = outcome.unmapped()
    assert (entity_id, path) == (None, "missing") and "No such page" in json.dumps(value)


def test_a_missing_id_on_its_own_line_is_no_entity(tmp_path):
    outcome = release(tmp_path, CASES / "missing-stub.jsonl")
    outcome.assert_holds([thing(1)])
    assert outcome.unmapped() == [("Q6", "missing", "")]


def test_a_reply_may_follow_a_plain_entity(tmp_path):
    outcome = release(tmp_path, CASES / "entity-then-reply.jsonl")
    outcome.assert_holds([thing(1), thing(9)])
    assert outcome.unmapped() == []


def test_replies_and_entities_may_alternate_over_many_chunks(tmp_path):
    lines = [{"entities": {f"Q{n}": thing(n)}, "success": 1} if n % 3 == 0 else thing(n) for n in range(1, 60)]
    convert(tmp_path, json_lines(lines), chunks=4).assert_holds([thing(n) for n in range(1, 60)])


@pytest.mark.parametrize("before", [[], [thing(1)]], ids=["alone", "after an entity"])
def test_an_error_of_the_api_is_quoted(tmp_path, before):
    text = json_lines(before) + (CASES / "api-error.json").read_bytes()
    convert(tmp_path, text, expect=1).assert_refused("Could not find it")


@pytest.mark.parametrize("flags", [[], ["--skip-bad-lines"]], ids=["plain", "skipping"])
def test_simplified_entities_are_refused_by_name(tmp_path, flags):
    release(tmp_path, CASES / "simplified.ndjson", *flags, expect=1).assert_refused("simplified")


def test_one_term_that_is_plain_text_does_not_make_a_dump_simplified(tmp_path):
    outcome = convert(tmp_path, json_lines([item(1, labels=terms(en="one") | {"de": "eins"}), thing(2)]))
    outcome.assert_holds([item(1, "one"), thing(2)])
    assert outcome.unmapped() == [("Q1", "labels.de", "eins")]


def test_a_folder_of_json_files_is_refused_with_a_line_that_converts_them(tmp_path):
    (folder := tmp_path / "my entities").mkdir()
    for number in (1, 2):
        (folder / f"Q{number}.json").write_bytes(line(thing(number)))
    refusal = release(tmp_path, folder, expect=1)
    (command,) = re.findall(r"cat .*\| wikiparq release -[^`\n]*", refusal.stderr)
    env = environment(PATH=f"{BINARIES}{os.pathsep}{os.environ['PATH']}")
    subprocess.run(["sh", "-c", command], cwd=tmp_path, env=env, check=True, capture_output=True)
    (manifest,) = tmp_path.glob("*/*/manifest.json")
    Outcome(manifest.parent, "", "").assert_holds([thing(1), thing(2)])


def test_get_tells_an_unmapped_value_from_an_unknown_one(tmp_path):
    shown = get(release(tmp_path, CASES / "get-unmapped-value.json"), "Q1")
    values = dict(re.findall(r"^  (P\d+): (.*)", shown, re.MULTILINE))
    assert values["P5"] == "unknown value"
    assert all("unmapped" in values[prop] and "unknown" not in values[prop] for prop in ("P4", "P31"))
