"""Of a repeated id, the newest revision wins whole, in every table and either set."""

import gzip
import random

import pytest
from harness import wikiparq
from small_dumps import ARTICLE, convert, in_pieces, item, json_lines, official, pointing, release, terms

IN_ONE_CHUNK_AND_IN_MANY = pytest.mark.parametrize("chunks", [1, 9])


def revision(number, revid, word, language="en", scholarly=False, **fields):
    """A version of an item with rows in every table, all of which bear `word`."""
    return item(
        number,
        labels=terms(**{language: word}),
        descriptions=terms(**{language: word}),
        aliases={language: [{"language": language, "value": word}]},
        sitelinks={f"{language}wiki": {"site": f"{language}wiki", "title": word, "badges": []}},
        claims=pointing(P31=ARTICLE if scholarly else "Q5"),
        title=word,
        **({} if revid is None else {"lastrevid": revid}),
        **fields,
    )


def assert_reconciles(outcome, entities):
    outcome.assert_holds(entities)
    distinct = len({entity["id"] for entity in entities})
    assert (outcome.counts["entities"], outcome.counts["superseded_entities"]) == (distinct, len(entities) - distinct)
    assert f"superseded by a newer revision: {len(entities) - distinct}" in outcome.stdout
    wikiparq("verify", "--store", outcome.folder.parent, "--name", outcome.folder.name)


@IN_ONE_CHUNK_AND_IN_MANY
def test_the_highest_revision_wins_and_the_later_line_on_a_tie(tmp_path, chunks):
    winners_and_revisions = [(1, [1, 2]), (0, [2, 1]), (1, [9, 2**40, 10]), (2, [3, 3, 3])]
    winners_and_revisions += [(1, [None, None]), (0, [1, None]), (1, [0, None])]
    entities = [
        revision(number, revids[turn], "wins" if turn == winner else "loses")
        for turn in range(3)
        for number, (winner, revids) in enumerate(winners_and_revisions, 1)
        if turn < len(revids)
    ]
    outcome = convert(tmp_path, json_lines(entities), chunks=chunks)
    assert [row["value"] for row in outcome.rows("labels", "en")] == ["wins"] * len(winners_and_revisions)
    assert_reconciles(outcome, entities)


@IN_ONE_CHUNK_AND_IN_MANY
def test_an_entity_moves_between_the_sets(tmp_path, chunks):
    entities = [
        revision(1, 1, "was main"),
        revision(2, 2, "is main"),
        revision(3, 1, "tied, was scholarly", scholarly=True),
        revision(1, 2, "is scholarly", scholarly=True),
        revision(2, 1, "was scholarly", scholarly=True),
        revision(3, 1, "tied, is main"),
    ]
    outcome = convert(tmp_path, json_lines(entities), chunks=chunks)
    assert [row["id"] for row in outcome.rows("entities", set_name="scholar")] == ["Q1"]
    assert_reconciles(outcome, entities)


@IN_ONE_CHUNK_AND_IN_MANY
def test_a_loser_leaves_no_rows_where_the_winner_has_none(tmp_path, chunks):
    loser, winner = revision(1, 1, "loses", "fr", scholarly=True, novelty=1), {"id": "Q1", "lastrevid": 2}
    outcome = convert(tmp_path, json_lines([loser, winner]), chunks=chunks)
    assert {path for path, rows in outcome.tables().items() if rows} == {"main/entities/all/part-0-of-1.parquet"}
    assert outcome.manifest["unmapped"] == {}


@IN_ONE_CHUNK_AND_IN_MANY
def test_claims_labels_follow_the_winners(tmp_path, chunks):
    entities = [
        item(1, lastrevid=1, claims=pointing(P1="Q2")),
        item(2, "named only by the loser"),
        revision(3, 2, "the new name"),
        item(1, lastrevid=2, claims=pointing(P1="Q3")),
        revision(3, 1, "the old name", "fr", scholarly=True),
    ]
    outcome = convert(tmp_path, json_lines(entities), chunks=chunks)
    assert [(row["ref"], row["label"]) for row in outcome.rows("claims_labels", "en")] == [("Q3", "the new name")]
    assert outcome.rows("claims_labels", "fr") == []


@IN_ONE_CHUNK_AND_IN_MANY
def test_a_winner_that_a_filter_drops_does_not_bring_the_loser_back(tmp_path, chunks):
    entities = [revision(1, 1, "loses"), revision(2, 1, "stays"), revision(1, 2, "dropped", scholarly=True)]
    outcome = convert(tmp_path, json_lines(entities), "--claim", "P31:Q5", chunks=chunks)
    outcome.assert_holds([entities[1]])


def edit_stream():
    chance = random.Random(7)
    entities = []
    for edit in range(300):
        language, scholarly = chance.choice(["en", "de", "fr"]), chance.random() < 0.4
        entity = revision(chance.randint(1, 60), chance.randint(1, 6), f"edit {edit}", language, scholarly)
        entity["claims"] |= pointing(P1=f"Q{chance.randint(1, 60)}")
        entities.append(entity)
    return entities


@pytest.mark.parametrize("source", ["plain", "gzip", "pipe"])
def test_an_edit_stream_matches_the_model(tmp_path, source):
    entities = edit_stream()
    text = json_lines(entities)
    if source == "pipe":
        outcome = release(tmp_path, "-", "--chunk-size", "9kB", input=text)
    else:
        data = in_pieces(gzip.compress, text, 3000) if source == "gzip" else text
        outcome = convert(tmp_path, data, "--part-size", "2kB", chunks=17)
    assert_reconciles(outcome, entities)


def test_a_dump_joined_to_itself_gives_its_tables_once(tmp_path):
    entities = [revision(number, 1, f"word {number}", scholarly=number % 3 == 0) for number in range(1, 30)]
    assert_reconciles(convert(tmp_path, gzip.compress(official(entities)) * 2, chunks=2), entities * 2)
