"""Dataset cards: what they say, that it is true, and that their examples run."""

import json
import subprocess
import sys

import duckdb
import pytest
import yaml
from harness import QUIRKS, environment, published_rows
from markdown_it import MarkdownIt
from operating import SETS, TABLES, Store, stamps
from small_dumps import item, terms
from small_world import write_dump

# YAML would read the first as something other than text. The others are markup, paths, globs or taken.
ODD_KEYS = [
    "no",
    "null",
    "1e3",
    "all",
    "default",
    "a: b",
    'q"uote',
    "../up",
    "*",
    "a|b",
    "new\nline",
    "<b>",
    "é",
    "%41",
]
ODD_TEXTS = [
    "a | b \\| `c` *d* _e_ ~~f~~ $g$ {{ h }} {% i %}",
    "<script>x</script> <!-- &amp; ![j](k) [l](m) <n:o>",
    "one\n---\n# two\r\n```python\nthree\u2028four",
    "ends with \\",
]
EACH_CARD = [(set_name, table) for set_name in SETS for table in TABLES]

# Runs [folder, code] pairs in one process, because importing `datasets` takes seconds. Prints what each printed.
RUN_ALL = """
import contextlib, io, json, os, sys
for folder, code in json.load(sys.stdin):
    os.chdir(folder)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, {})
    print(json.dumps(printed.getvalue()))
"""


class Card:
    """A card as a YAML parser and a Markdown parser see it."""

    def __init__(self, store, set_name, table):
        self.folder = store.published / set_name / table
        before, front, body = (self.folder / "README.md").read_text().split("---\n", 2)
        assert before == ""
        self.front = yaml.safe_load(front)
        self.configs = {config["config_name"]: config for config in self.front["configs"]}
        self.tokens = MarkdownIt("js-default", {"html": True}).parse(body)
        self.sections, self.tables = {}, {}
        for opener, token in zip(self.tokens, self.tokens[1:]):
            text = "".join(child.content or " " for child in token.children or [])
            if opener.type == "heading_open":
                heading = text
                self.sections[heading] = ""
            elif opener.type == "tr_open":
                self.tables.setdefault(heading, []).append([])
            elif opener.type in ("th_open", "td_open"):
                self.tables[heading][-1].append(text)
            elif opener.type == "paragraph_open":
                self.sections[heading] += text

    def examples(self, language):
        return [token.content for token in self.tokens if token.type == "fence" and token.info == language]

    def defaults(self):
        return [name for name, config in self.configs.items() if config.get("default")]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("cards"))
    store("release", QUIRKS)
    return store


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """Aliases whose texts, labels whose keys, and a source whose name are all out to break a card."""
    folder = tmp_path_factory.mktemp("odd")
    aliases = [{"en": [{"language": "en", "value": text} for text in ODD_TEXTS[i : i + 2]]} for i in (0, 2)]
    items = [
        item(1, labels=terms(**{key: key for key in ODD_KEYS}), aliases=aliases[0]),
        item(2, labels={}, aliases=aliases[1]),
    ]
    store = Store(folder / "store")
    store("release", write_dump(folder / "*a* <b> [c](d).json", items))
    return store


@pytest.fixture(scope="module")
def run_python(tmp_path_factory):
    env = environment(HF_HOME=tmp_path_factory.mktemp("hf"), HF_HUB_OFFLINE=1, HF_DATASETS_OFFLINE=1)

    def run(programs):
        given = json.dumps([(str(folder), code) for folder, code in programs])
        printed = subprocess.check_output([sys.executable, "-c", RUN_ALL], input=given, env=env, text=True)
        return [json.loads(line) for line in printed.splitlines()]

    return run


@pytest.fixture(scope="module")
def load(run_python):
    """load((folder, config), ...) is the rows that `datasets` gives for each."""
    code = "import datasets, json; print(json.dumps(datasets.load_dataset({!r}, {!r}, split='train').to_list()))"
    return lambda *wanted: [
        json.loads(rows) for rows in run_python((folder, code.format(str(folder), config)) for folder, config in wanted)
    ]


@pytest.mark.parametrize(("set_name", "table"), EACH_CARD)
def test_front_matter_has_a_config_per_key_and_one_default(sample, set_name, table):
    card, keys = Card(sample, set_name, table), set(published_rows(sample.published, set_name, table))
    assert card.front["license"] == "cc0-1.0"
    assert set(card.configs) == keys | {"all"}
    assert card.defaults() == list(keys & {"en", "enwiki"} or ["all"])
    for name, config in card.configs.items():
        assert {path.parent.name for path in card.folder.glob(config["data_files"])} == (
            keys if name == "all" else {name}
        )


@pytest.mark.parametrize("table", TABLES)
def test_the_body_tells_the_truth_about_its_table(sample, table):
    card, keys = Card(sample, "main", table), published_rows(sample.published, "main", table)
    assert QUIRKS.name in card.sections["Source"]

    columns = duckdb.execute("DESCRIBE FROM read_parquet(?)", [f"{card.folder}/*/*.parquet"]).fetchall()
    assert [name for name, _ in card.tables["Schema"][1:]] == [column[0] for column in columns]
    for (_, stated), column in zip(card.tables["Schema"][1:], columns):
        assert stated == column[1] or stated.startswith("STRUCT") and column[1].startswith("STRUCT")

    header, *shown = card.tables["Sample rows"]
    rows = [row for rows in keys.values() for row in rows]
    assert shown
    for cells in shown:
        assert any(all(row[n] == cell for n, cell in zip(header, cells) if isinstance(row[n], str)) for row in rows)

    figures = {key: figures for key, *figures in card.tables["Files"][1:] if key.strip() != "Total"}
    assert set(figures) == set(keys)
    for key, (files, count, size) in figures.items():
        sizes = [path.stat().st_size for path in (card.folder / key).iterdir()]
        assert (int(files), int(count)) == (len(sizes), len(keys[key]))
        number, unit = size.split()
        assert float(number) * {"B": 1, "kB": 1000}[unit] == pytest.approx(sum(sizes), abs=50)


def test_coverage_counts_entities_across_parts(tmp_path):
    def named(number):
        labels = terms(**{language: str(number) for language, step in (("en", 2), ("mul", 3)) if number % step == 0})
        return item(number, labels=labels, aliases={language: [term] * 2 for language, term in labels.items()})

    items = [named(number) for number in range(600)]
    store = Store(tmp_path / "store")
    store("release", write_dump(tmp_path / "dump.json", items), "--part-size", "500B")
    for table in ("labels", "aliases"):
        card = Card(store, "main", table)
        assert len(list(card.folder.glob("en/*"))) > 1
        coverage = [["with en", "300"], ["with mul", "200"], ["with mul but no en", "100"]]
        assert card.tables["Language coverage"][1:] == coverage


def test_datasets_loads_en_no_and_all(sample, load):
    folder, labels = sample.published / "main/labels", published_rows(sample.published, "main", "labels")
    configs = [(folder, name) for name in ("en", "no", "all", None)] + [(sample.published / "main/claims", None)]
    english, norwegian, everything, default, claims = load(*configs)
    assert (english, norwegian, default) == (labels["en"], labels["no"], labels["en"])
    assert everything == [row for rows in labels.values() for row in rows]
    assert claims == published_rows(sample.published, "main", "claims")["all"]


def test_datasets_tells_releases_apart(load, tmp_path):
    """It caches by a folder's last name and its card's front matter, and releases may share both."""
    weeks = [Store(tmp_path / "store", name) for name in ("one", "two")]
    for week in weeks:
        week("release", write_dump(tmp_path / "dump.json", [item(1, week.name)]))
    loaded = load(*((week.published / "main/labels", "en") for week in weeks))
    assert [row["value"] for (row,) in loaded] == ["one", "two"]


def test_every_example_runs(sample, odd, run_python, monkeypatch):
    cards = [Card(sample, *which) for which in EACH_CARD] + [Card(odd, "main", "labels")]
    cards = [card for card in cards if stamps(card.folder, "*.parquet")]
    assert len(cards) > len(TABLES)
    for card in cards:
        monkeypatch.chdir(card.folder)
        (query,) = card.examples("sql")
        assert duckdb.connect().execute(query).fetchall()
    programs = [(card.folder, code) for card in cards for code in card.examples("python")]
    printed = run_python(programs)
    assert len(printed) == 2 * len(cards) and all(printed)


def test_an_empty_table_says_so_and_has_no_examples(sample):
    card = Card(sample, "scholar", "links")
    assert "no rows" in card.sections["Schema"] and not card.examples("python")


def test_odd_keys_stay_text_and_load_just_their_own_rows(odd, load):
    card = Card(odd, "main", "labels")
    assert all(isinstance(name, str) for name in card.configs)
    assert len(card.configs) == len(ODD_KEYS) + 1 and card.defaults() == ["all"]
    assert {row[0] for row in card.tables["Files"][1:-1]} == set(ODD_KEYS)
    everything, *each = load(*((card.folder, name) for name in card.configs))
    assert sorted(row["language"] for row in everything) == sorted(ODD_KEYS)
    assert sorted(row["language"] for (row,) in each) == sorted(ODD_KEYS)


def test_odd_text_stays_text(odd, sample):
    card = Card(odd, "main", "aliases")
    assert [row[-1] for row in card.tables["Sample rows"][1:]] == ODD_TEXTS
    assert "*a* <b> [c](d).json" in card.sections["Source"]
    assert list(card.sections) == list(Card(sample, "main", "aliases").sections)
    kinds = {child.type for token in card.tokens for child in [token, *(token.children or [])]}
    assert not kinds & {"html_inline", "html_block", "link_open", "image", "em_open", "s_open", "hr"}


def test_a_filtered_release_says_so_and_has_cards_only_for_its_tables(tmp_path):
    store = Store(tmp_path)
    store("release", QUIRKS, "--tables", "labels", "--languages", "no")
    assert set(stamps(store.published, "README.md")) == {f"{name}/labels/README.md" for name in SETS}
    assert "--languages no" in Card(store, "main", "labels").sections["Source"]


def test_finalise_on_a_promoted_release_rewrites_only_the_cards_that_differ(sample, tmp_path):
    store, cards = sample.copy(tmp_path / "store"), {f"main/{table}/README.md" for table in ("labels", "links")}
    (store.published / "main/labels/README.md").write_text("An older card.\nMade by wikiparq from a dump.")
    (store.published / "main/links/README.md").unlink()
    before = stamps(store.root)
    assert "2 cards" in store("finalise").stdout
    assert {path for path, _ in stamps(store.root).items() - before.items()} == {f"r/{card}" for card in cards}
    assert all((store.published / card).read_bytes() == (sample.published / card).read_bytes() for card in cards)


@pytest.mark.parametrize("fault", ["lost", "of-other-parts"])
def test_only_stale_figures_are_computed_again(sample, tmp_path, fault):
    store = sample.copy(tmp_path / "store")
    figures = store.work / "main/state/labels-figures-0"
    figures.unlink()
    if fault == "of-other-parts":
        figures.write_bytes(figures.with_name("aliases-figures-0").read_bytes())
    before = stamps(store.root)
    store("finalise")
    assert [store.root / path for path, _ in stamps(store.root).items() - before.items()] == [figures]
