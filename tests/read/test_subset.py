"""A subset is the release of just its entities, with sets and names from the whole dump."""

import json
import shutil

import pyarrow.parquet as pq
import pytest
from harness import model, parquet_hashes, wikiparq
from small_world import (
    ARTICLE,
    CITY,
    COUNTRY,
    HUMAN,
    JOURNAL,
    SMALL_SIZES,
    assert_is_cut_from,
    entity,
    manifest_of,
    release_of,
    truthy_values,
    world,
    write_dump,
)

URI = model.ENTITY_URI
ID_FILES = {
    "one a line": b"Q42\nP31\nQ800\n",
    "lower case, CRLF, blanks and repeats": b"q42\r\n\r\n  p31 \r\nQ800\r\nQ42",
    "query service CSV": f'itemLabel,item\r\n"Pond, Ada",{URI}Q42\r\nof,{URI}P31\r\n"a\nb",{URI}Q800\r\n'.encode(),
    "query service TSV": f'?item\t?label\n<{URI}Q42>\t"a, b"@en\n<{URI}P31>\t\n<{URI}Q800>\t\n'.encode(),
    "a first label that looks like an id": f"itemLabel,item\nU2,{URI}Q42\nof,{URI}P31\nb,{URI}Q800\n".encode(),
    "prefixes, pages and comments": b"# mine\nwd:Q42\nhttps://www.wikidata.org/wiki/Property:P31\nQ800\n",
    "spreadsheet with a byte order mark": "Q42;a\nP31;b\nQ800;c\n".encode("utf-8-sig"),
    "one line": b"Q42,P31,Q800\n",
    "a label that looks like a comment": f"itemLabel,item\n#MeToo,{URI}Q42\nof,{URI}P31\nb,{URI}Q800\n".encode(),
    "a quote in a TSV file": b'Q42\t"Weird\nP31\tof\nQ800\tb\n',
    "a heading chooses the column": b"class,item\nQ5,Q42\nQ5,P31\nQ5,Q800\n",
    "some labels look like ids": b"name,code\nU2,Q42\nof,P31\nP40,Q800\n",
    "a comment that ends in an id": b"# like wd:Q5\n#https://www.wikidata.org/wiki/Q5\nitem\nQ42\nP31\nQ800\n",
    "such a comment over a list": b"# like wd:Q5\nQ42,P31,Q800\n",
    "a comment with a comma": b"# like wd:Q5, wd:Q5\nitem\nQ42\nP31\nQ800\n# or, http://www.wikidata.org/entity/Q5\n",
    "a comment with a comma over a list": b"# like Q5, Q5\nQ42,P31,Q800\n",
    "some labels look like comments": b"name,item\n#1,Q42\nof,P31\n# 2,Q800\n",
    "all labels look like comments": b"#1,Q42\n#2,P31\n#3,Q800\n",
    "a title": b"My list\n\nid;name\nQ42;a\nP31;b\nQ800;c\n",
    "UTF-16": "Q42\r\nP31\r\nQ800\r\n".encode("utf-16"),
}


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    return write_dump(tmp_path_factory.mktemp("world") / "world.json", world(repeats=True))


@pytest.fixture(scope="module")
def whole(dump):
    return release_of(dump, dump.parent / "store", "whole", *SMALL_SIZES)


@pytest.fixture
def parent(whole, tmp_path):
    """A copy of the whole release without its work, as a download is."""
    return shutil.copytree(whole, tmp_path / "store/whole")


def subset(parent, *flags, to="part", **options):
    return wikiparq("subset", "--store", parent.parent, "--name", parent.name, "--to", to, *flags, **options)


def is_instance_of(dump, classes):
    parents = {one["id"]: truthy_values(one, "P279") for one in model.entities(dump)}
    reached = set(classes)
    while more := {child for child, above in parents.items() if above & reached} - reached:
        reached |= more
    return lambda one: truthy_values(one, "P31") & reached


@pytest.mark.parametrize("classes", [[CITY], ["Q902"], [HUMAN, COUNTRY], [ARTICLE]], ids=",".join)
def test_instances_equal_the_model(dump, parent, classes):
    subset(parent, "--instance-of", ",".join(classes))
    assert_is_cut_from(dump, parent.with_name("part"), is_instance_of(dump, classes))


def test_subclasses_are_followed_through_cycles_and_both_sets_but_only_if_truthy(dump, parent):
    subset(parent, "--instance-of", CITY)
    kinds = {CITY, "Q901", "Q902", "Q903", "Q904", "Q905"}
    assert_is_cut_from(dump, parent.with_name("part"), lambda one: truthy_values(one, "P31") & kinds)


def test_instances_equal_the_model_on_real_entities(tmp_path, real_data):
    dump = real_data / "mixed.json.bz2"
    subset(release_of(dump, tmp_path, "whole", "--languages=en,de", "--sites=enwiki"), "--instance-of", HUMAN)
    chosen = is_instance_of(dump, [HUMAN])
    assert_is_cut_from(dump, tmp_path / "part", chosen, languages=["en", "de"], sites=["enwiki"])


@pytest.mark.parametrize("form", ID_FILES)
def test_id_files_are_read_as_people_make_them(dump, parent, tmp_path, form):
    (tmp_path / "ids").write_bytes(ID_FILES[form])
    assert "Not found" not in subset(parent, "--ids", tmp_path / "ids").stdout
    assert_is_cut_from(dump, parent.with_name("part"), lambda one: one["id"] in {"Q42", "P31", JOURNAL})


def test_ids_that_are_not_found_are_reported(parent):
    report = subset(parent, "--ids", "-", input=b"Q404\nQ42\nL7\n").stdout
    assert "Not found in whole (2): L7, Q404" in report
    assert manifest_of(parent.with_name("part"))["counts"]["entities"] == 1


def test_classes_that_are_not_found_are_reported(parent):
    assert "Not found in whole (1): Q404" in subset(parent, "--instance-of", f"{HUMAN},Q404").stdout


@pytest.mark.parametrize(
    ("ids", "cause"),
    [
        (b"item\n", "no ids"),
        (b"Q42\nAda Pond\n", "line 2"),
        (b"Q937x\nQ42\n", "line 1"),
        (b"937\nQ42\n", "line 1"),
        (b"Q937 # Einstein\nQ42\n", "line 1"),
        (b'Q42,"Weird\nP31,of\n', "line 1: a quote is not closed"),
        (b"class,member\nQ5,Q42\n", "columns 1 and 2"),
        (b"Q42,Q5,Q64\nQ1\n", "columns 1 and 2 and 3"),
        (b"Q 937\nQ42\n", "line 1"),
        (b"Instances of wd:Q5\nQ42\n", 'line 1: "Instances of wd:Q5" is not an id'),
        (b"Q404\n", "Not found: Q404"),
    ],
)
def test_an_id_file_that_chooses_nothing_or_is_malformed_is_refused(parent, ids, cause):
    assert cause in subset(parent, "--ids", "-", input=ids, expect=1).stderr
    assert list(parent.parent.iterdir()) == [parent]


def test_a_subset_is_a_whole_release_but_not_the_latest(whole):
    subset(whole, "--instance-of", HUMAN, to="humans")
    store, humans = whole.parent, whole.with_name("humans")
    wikiparq("verify", "--store", store, "--name", "humans")
    manifest = manifest_of(humans)
    assert (manifest["source"]["name"], manifest["options"]["filters"]["instance_of"]) == ("whole", [HUMAN])
    assert f"--instance-of {HUMAN}" in (humans / "main/claims/README.md").read_text()
    assert (humans / "views.sql").is_file()
    assert json.loads((store / "latest.json").read_text())["name"] == "whole"


def test_a_filtered_release_is_still_meant_after_a_subset_of_it(dump, tmp_path):
    release_of(dump, tmp_path, "english", "--languages=en")
    for _ in range(2):
        wikiparq("subset", "--store", tmp_path, "--to", "humans", "--instance-of", HUMAN)
    assert wikiparq("verify", "--store", tmp_path).stdout.startswith("english is sound")


def test_a_copy_of_some_files_is_not_taken_for_the_release(whole, tmp_path):
    download = ["download", tmp_path / "copy", "--store", whole.parent, "--name", "whole"]
    assert "--languages yue matched nothing" in wikiparq(*download, "--set=main", "--languages=yue").stdout
    assert "only some files" in subset(tmp_path / "copy", "--instance-of", HUMAN, expect=1).stderr
    assert "only some files" in wikiparq("diff", "copy", "copy", "--store", tmp_path, expect=1).stderr
    wikiparq(*download)
    subset(tmp_path / "copy", "--instance-of", HUMAN)


def test_a_subset_of_a_subset_still_has_its_names(dump, parent):
    subset(parent, "--instance-of", CITY, to="cities")
    subset(parent.with_name("cities"), "--ids", "-", input=b"Q64")
    assert_is_cut_from(dump, parent.with_name("part"), lambda one: one["id"] == "Q64")


def test_a_subset_takes_only_its_own_unmapped_values(tmp_path):
    dump = write_dump(tmp_path / "odd.json", [entity(name, "odd") | {"novelty": name} for name in ("Q1", "Q2")])
    subset(release_of(dump, tmp_path / "store", "whole"), "--ids", "-", input=b"Q2")
    assert pq.read_table(tmp_path / "store/part/unmapped").to_pylist() == [
        {"id": "Q2", "path": "novelty", "json": '"Q2"'}
    ]


def test_a_name_belongs_to_its_entities(parent):
    subset(parent, "--ids", "-", input=b"Q42")
    before = parquet_hashes(parent.with_name("part"))
    subset(parent, "--ids", "-", input=b"q42\n")
    assert "exists already" in subset(parent, "--ids", "-", input=b"Q64", expect=1).stderr
    assert "exists already" in subset(parent, "--ids", "-", input=b"Q42", to="whole", expect=1).stderr
    assert parquet_hashes(parent.with_name("part")) == before


@pytest.mark.parametrize(
    ("flag", "removed"),
    [("--tables=labels,entities", "claims table"), ("--properties=P31", "P279"), ("--claim=P31:Q5", "subclasses")],
)
def test_instance_of_is_refused_where_filters_removed_what_it_needs(dump, tmp_path, flag, removed):
    cut = release_of(dump, tmp_path, "cut", flag)
    assert removed in subset(cut, "--instance-of", HUMAN, expect=1).stderr


def test_ids_need_no_entities_table(dump, tmp_path):
    subset(release_of(dump, tmp_path, "cut", "--tables=labels,claims"), "--ids", "-", input=b"Q42\nQ800")
    assert_is_cut_from(dump, tmp_path / "part", lambda one: one["id"] in {"Q42", JOURNAL}, ["labels", "claims"])


def test_claims_labels_cannot_be_cut_down_without_claims(dump, tmp_path):
    cut = release_of(dump, tmp_path, "cut", "--tables=entities,claims_labels")
    assert "claims" in subset(cut, "--ids", "-", input=b"Q42", expect=1).stderr
