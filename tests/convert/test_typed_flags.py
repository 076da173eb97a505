"""Filters as people type them: what is unambiguous is read, and the rest is refused before any work."""

import json

import pytest
from harness import model, parquet_hashes
from operating import Store
from small_dumps import item, pointing, terms
from small_world import assert_is_cut_from, truthy_values, write_dump

HUMAN, WOMAN, MAN = "Q5", "Q6581072", "Q6581097"
# Another Wikibase's own codes, and some that look like mistakes.
OWN_LANGUAGES, OWN_SITES = ["x-house", "klingon", "FR", "deu"], ["docs", "fr"]


def links(*sites):
    return {site: {"site": site, "title": "Pond", "badges": []} for site in sites}


def named(*languages):
    return terms(**{language: f"name in {language}" for language in languages})


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    entities = [
        item(1, labels=named("en", "de", "pt-br"), sitelinks=links("enwiki", "dewiki"), claims=pointing(P31=HUMAN)),
        item(2, claims=pointing(P31=HUMAN, P21=WOMAN)),
        item(3, claims=pointing(P31=HUMAN, P21=MAN)),
        item(4, claims=pointing(P31="Q95074", P21=WOMAN)),
        item(6, claims=pointing(P31=WOMAN)),
        item(7, claims=pointing(P31="Q515", P21=WOMAN)),
    ]
    return write_dump(tmp_path_factory.mktemp("dump") / "dump.json", entities)


@pytest.fixture(scope="module")
def own_dump(tmp_path_factory):
    entities = [item(1, labels=named("en", *OWN_LANGUAGES), sitelinks=links("enwiki", *OWN_SITES))]
    return write_dump(tmp_path_factory.mktemp("own") / "dump.json", entities)


@pytest.fixture(scope="module")
def whole(dump):
    store = Store(dump.parent / "store")
    store("release", dump)
    return store


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


def keys(release, table):
    files = json.loads((release / "manifest.json").read_text())["files"]
    return {file["key"] for file in files if file["table"] == table}


@pytest.mark.parametrize(
    ("flag", "ids"),
    [(f"P31:{HUMAN},P21:{WOMAN}", {"Q2"}), (f"P31:{HUMAN},Q95074,P21:{MAN},{WOMAN}", {"Q2", "Q3", "Q4"})],
)
def test_a_second_property_in_a_claim_is_a_second_condition(dump, store, flag, ids):
    store("release", dump, "--claim", flag)
    assert_is_cut_from(dump, store.published, lambda one: one["id"] in ids)


def test_two_conditions_are_the_same_release_in_one_flag_or_two(dump, store):
    store("release", dump, "--claim", f"P31:{HUMAN}", "--claim", f"P21:{WOMAN}")
    before = store.manifest
    store("release", dump, "--claim", f"P31:{HUMAN},P21:{WOMAN}")
    assert store.manifest == before


def test_two_conditions_on_real_entities(real_data, store):
    source = real_data / "mixed.json.bz2"
    store("release", source, "--claim", f"P31:{HUMAN},P21:{WOMAN}", "--tables", "entities")
    women = [e for e in model.entities(source) if HUMAN in truthy_values(e, "P31") and WOMAN in truthy_values(e, "P21")]
    assert store.manifest["counts"]["entities"] == len(women) == 62


@pytest.mark.parametrize(
    ("flag", "value", "suggestion"),
    [
        ("--claim", "P31:Q5,P569", "--claim P569"),
        ("--claim", "Q5", "P31:Q5"),
        ("--properties", "P31:Q5", "--claim P31:Q5"),
        ("--languages", "english", "mean en?"),
        ("--languages", "de,eng", "mean en?"),
        ("--languages", "jp", "mean ja?"),
        ("--languages", "ger,fre", "mean fr?"),
        ("--languages", "en-UK", "mean en-gb?"),
        ("--sites", "engwiki", "mean enwiki?"),
        ("--sites", "jpwikisource", "mean jawikisource?"),
        ("--languages", "nonsense", "nonsense"),
        ("--sites", "en", "enwiki"),
    ],
)
@pytest.mark.parametrize("command", ["release", "partition"])
def test_a_mistake_is_refused_with_a_suggestion_before_anything_is_written(
    dump, store, command, flag, value, suggestion
):
    assert suggestion in store(command, dump, flag, value, expect=2).stderr
    assert not store.root.exists()


def test_a_mistake_is_refused_for_a_pipe_and_in_a_dry_run(dump, store):
    store("release", "-", "--languages", "english", input=dump.read_bytes(), expect=2)
    store("release", dump, "--sites", "en", "--dry-run", expect=2)
    assert not store.root.exists()


def test_a_mistake_with_restart_discards_nothing(dump, store):
    store("partition", dump)
    store("release", dump, "--restart", "--languages", "english", expect=2)
    assert store.status()["chunks"] == {"done": 1, "total": 1}


def test_case_and_underscores_are_read(dump, store):
    store("release", dump, "--languages", "EN,pt_BR")
    assert store.manifest["options"]["filters"]["languages"] == ["en", "pt-br"]
    assert_is_cut_from(dump, store.published, languages=["en", "pt-br"])


def test_rare_codes_work_though_the_source_lacks_them(dump, store):
    languages, sites = ["be-tarask", "simple", "zh-min-nan"], ["be_x_oldwiki", "commonswiki", "zh_min_nanwiki"]
    store("release", dump, "--languages", ",".join(languages), "--sites", ",".join(sites))
    filters = store.manifest["options"]["filters"]
    assert (filters["languages"], filters["sites"]) == (languages, sites)


def test_any_code_that_the_source_has_works(own_dump, store):
    store("release", own_dump, "--languages", ",".join(OWN_LANGUAGES), "--sites", ",".join(OWN_SITES))
    assert keys(store.published, "labels") == set(OWN_LANGUAGES) and keys(store.published, "links") == set(OWN_SITES)


def test_a_code_after_an_equals_sign_is_taken_as_it_is(dump, store):
    store("release", dump, "--languages", "=EN,=english,de", "--sites", "=en")
    filters = store.manifest["options"]["filters"]
    assert (set(filters["languages"]), filters["sites"]) == ({"EN", "english", "de"}, ["en"])
    assert keys(store.published, "labels") == {"de"}


def test_download_reads_codes_in_the_same_way(whole, tmp_path):
    whole("download", tmp_path, "--languages", "EN,pt_BR,simple", "--sites", "dewiki")
    assert keys(tmp_path, "labels") == {"en", "pt-br"} and keys(tmp_path, "links") == {"dewiki"}
    assert parquet_hashes(tmp_path).items() < parquet_hashes(whole.published).items()


@pytest.mark.parametrize(("flag", "suggestion"), [("--languages=english", "mean en?"), ("--sites=en", "enwiki")])
def test_download_refuses_the_same_mistakes(whole, tmp_path, flag, suggestion):
    assert suggestion in whole("download", tmp_path / "copy", flag, expect=2).stderr
    assert not (tmp_path / "copy").exists()


def test_get_reads_its_language_in_the_same_way(whole):
    for typed, language in (("DE", "de"), ("pt_BR", "pt-br"), ("simple", "en"), ("=german", "en")):
        assert whole("get", "Q1", "--language", typed).stdout.startswith(f"Q1  name in {language}\n")
    assert "mean de?" in whole("get", "Q1", "--language", "german", expect=2).stderr


def test_get_and_download_take_any_code_that_the_release_has(own_dump, store, tmp_path):
    store("release", own_dump)
    for language in OWN_LANGUAGES:
        assert store("get", "Q1", "--language", language).stdout.startswith(f"Q1  name in {language}\n")
    store("download", tmp_path / "copy", "--languages", ",".join(OWN_LANGUAGES), "--sites", ",".join(OWN_SITES))
    assert keys(tmp_path / "copy", "labels") == set(OWN_LANGUAGES)
    assert keys(tmp_path / "copy", "links") == set(OWN_SITES)
