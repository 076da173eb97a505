"""A made-up Wikidata with a class hierarchy, and the obvious way to cut a dump down."""

import json
import random
from pathlib import Path

from harness import assert_same_rows, model, model_rows, published_rows, wikiparq
from small_dumps import official, terms

HUMAN, CITY, COUNTRY, ARTICLE = "Q5", "Q515", "Q6256", "Q13442814"
SQUARE_KILOMETRE, JOURNAL, EARTH, GREGORIAN = "Q712226", "Q800", "Q2", "Q1985727"
LANGUAGES, SITES = ["en", "de", "fr", "mul", "zh-hans"], ["enwiki", "dewiki", "commonswiki"]
PROPERTIES = {
    "P17": "country",
    "P19": "place of birth",
    "P31": "instance of",
    "P50": "author",
    "P214": "VIAF ID",
    "P248": "stated in",
    "P279": "subclass of",
    "P569": "date of birth",
    "P585": "point in time",
    "P625": "coordinate location",
    "P1082": "population",
    "P2046": "area",
}
# Many chunks, and several parts of claims.
SMALL_SIZES = ["--chunk-size", "40KB", "--part-size", "8KB"]


def link_to(target):
    value = {"entity-type": "item", "numeric-id": int(target[1:]), "id": target}
    return {"type": "wikibase-entityid", "value": value}


def quantity(amount, unit=None):
    return {"type": "quantity", "value": {"amount": f"{amount:+}", "unit": model.ENTITY_URI + unit if unit else "1"}}


def time(day, precision=11):
    value = {"time": f"{day}T00:00:00Z", "precision": precision, "calendarmodel": model.ENTITY_URI + GREGORIAN}
    return {"type": "time", "value": value}


def place(latitude, longitude):
    value = {"latitude": latitude, "longitude": longitude, "precision": 0.1, "globe": model.ENTITY_URI + EARTH}
    return {"type": "globecoordinate", "value": value}


def snak(prop, value):
    return {"snaktype": "value", "property": prop, "datavalue": link_to(value) if isinstance(value, str) else value}


def statement(prop, value, rank="normal", when=None, source=None):
    made = {"mainsnak": snak(prop, value), "type": "statement", "rank": rank}
    if when:
        made["qualifiers"] = {"P585": [snak("P585", when)]}
    if source:
        made["references"] = [{"snaks": {"P248": [snak("P248", source)]}}]
    return made


def entity(entity_id, labels, *statements, revision=100):
    claims = {}
    for number, one in enumerate(statements):
        claims.setdefault(one["mainsnak"]["property"], []).append(one | {"id": f"{entity_id}${number}"})
    kind = "property" if entity_id[0] == "P" else "item"
    labels = {"en": labels, "de": f"{labels} (de)"} if isinstance(labels, str) else labels
    return {"type": kind, "id": entity_id, "labels": terms(**labels), "claims": claims, "lastrevid": revision}


def landmarks():
    """Q901 to Q905 are kinds of city, through a cycle and through the scholar set. Q906 and Q907 only seem to be."""
    plain = {HUMAN: "human", CITY: "city", COUNTRY: "country", ARTICLE: "scholarly article"}
    return [
        *(entity(*named) for named in (PROPERTIES | plain | {SQUARE_KILOMETRE: "square kilometre"}).items()),
        entity(JOURNAL, "Annals of Ponds", statement("P31", ARTICLE)),
        entity("Q30", "Northland", statement("P31", COUNTRY)),
        entity("Q31", {"mul": "Sudia"}, statement("P31", COUNTRY)),
        entity("Q901", "big city", statement("P279", CITY)),
        entity("Q902", "port", statement("P279", "Q903")),
        entity("Q903", "harbour town", statement("P279", "Q902"), statement("P279", "Q901")),
        entity("Q904", "model city", statement("P279", CITY), statement("P31", ARTICLE)),
        entity("Q905", "garden city", statement("P279", "Q904")),
        entity("Q906", "ghost town", statement("P279", CITY, "deprecated")),
        entity("Q907", "city state", statement("P279", CITY), statement("P279", COUNTRY, "preferred")),
        entity(
            "Q42",
            {"en": "Ada Pond", "fr": "Ada de l'Étang"},
            statement("P31", HUMAN),
            statement("P569", time("+1952-03-11"), source=JOURNAL),
            statement("P19", "Q64"),
            statement("P214", {"type": "string", "value": "113230702"}),
        )
        | {
            "descriptions": terms(en="made-up writer"),
            "aliases": {"en": [{"language": "en", "value": "A. Pond"}]},
            "sitelinks": {"enwiki": {"site": "enwiki", "title": "Ada Pond", "badges": []}},
        },
        entity(
            "Q64",
            "Millbrook",
            statement("P31", CITY),
            statement("P17", "Q31"),
            statement("P625", place(52.5, 13.4)),
            statement("P2046", quantity(891, SQUARE_KILOMETRE)),
            statement("P1082", quantity(3000), when=time("+1990-00-00", 9)),
            statement("P1082", quantity(3500), "preferred", when=time("+2020-06-00", 10)),
        ),
    ]


def stranger(entity_id, rng, revision=100):
    def some(choices):
        return rng.sample(choices, rng.randrange(len(choices)))

    def rank():
        return rng.choice(["normal"] * 4 + ["preferred", "deprecated"])

    classes = [HUMAN, HUMAN, CITY, ARTICLE, *(f"Q{number}" for number in range(901, 908))]
    statements = [statement("P31", rng.choice(classes), rank()) for _ in range(rng.randrange(4))]
    statements += some(
        [
            statement("P17", rng.choice(["Q30", "Q31"]), rank()),
            statement("P50", f"Q{rng.randrange(1000, 1300)}", rank(), source=JOURNAL),
            statement("P569", time(f"+{rng.randrange(1900, 2000)}-01-02")),
            statement("P1082", quantity(rng.randrange(10**6)), when=time("+2001-00-00", 9)),
            statement("P2046", quantity(rng.randrange(100), SQUARE_KILOMETRE)),
        ]
    )
    name = f"name {rng.getrandbits(24)}"
    labels = {language: f"{name} {language}" for language in some(LANGUAGES)}
    return entity(entity_id, labels, *statements, revision=revision) | {
        "descriptions": terms(**dict.fromkeys(some(LANGUAGES), f"about {name}")),
        "aliases": {language: [{"value": f"{name} {n}"} for n in (2, 1)] for language in some(LANGUAGES)},
        "sitelinks": {site: {"site": site, "title": name, "badges": []} for site in some(SITES)},
    }


def world(repeats=False):
    """With `repeats`, a third of the strangers occur twice, near or far, in an older, equal or newer revision."""
    rng = random.Random(1)
    entities = landmarks() + [stranger(f"Q{number}", rng) for number in range(1000, 1300)]
    if repeats:
        entities += [stranger(f"Q{number}", rng, rng.choice([99, 100, 101])) for number in range(1000, 1300, 3)]
    rng.shuffle(entities)
    return entities


def multitude():
    """Enough rows for several pages of labels, and for two row groups of claims."""
    kinds = [statement("P31", {"type": "string", "value": kind}) for kind in "abcd"]
    return [entity(f"Q{number}", {"en": f"name {number}"}, *kinds) for number in range(33_000)]


def write_dump(path, entities):
    path.write_bytes(official(entities))
    return path


def release_of(dump, store, name, *flags):
    """Makes a release, and returns its folder."""
    wikiparq("release", dump, "--store", store, "--name", name, *flags)
    return store / name


def manifest_of(release):
    return json.loads(Path(release, "manifest.json").read_text())


def truthy_values(one, prop):
    """What each truthy statement of a property names, or None where it names no entity."""
    rows = (row for row in model.claims(one) if row["truthy"] and row["property"] == prop)
    return {(row["datavalue"] or {}).get("id") for row in rows}


def cut_down(one, languages=None, sites=None, properties=None):
    languages = languages and [*languages, "mul"]
    kept = dict.fromkeys(("labels", "descriptions", "aliases"), languages) | {"sitelinks": sites, "claims": properties}
    cut = {part: {k: v for k, v in (one.get(part) or {}).items() if k in keys} for part, keys in kept.items() if keys}
    return one | cut


def assert_is_cut_from(dump, release, chosen=lambda _: True, tables=None, **keys):
    """Compares a release with the `chosen` entities of a dump, cut down. Sets and names come from the whole dump."""
    whole = model.entities(dump)
    by_id = {one["id"]: cut_down(one, **keys) for one in whole}
    kept = [one for one in whole if chosen(one)]
    assert kept
    for set_name in ("main", "scholar"):
        members = [by_id[one["id"]] for one in kept if model.set_of(one) == set_name]
        for table in model.KEY_COLUMN:
            expected = model_rows(table, members, by_id) if table in (tables or model.KEY_COLUMN) else {}
            assert_same_rows(f"{set_name}/{table}", published_rows(release, set_name, table), expected)
    assert manifest_of(release)["counts"]["entities"] == len(kept)
