"""What a dump's tables must hold, computed the slow and obvious way."""

from __future__ import annotations

import bz2
import gzip
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

Row = dict[str, Any]

SCHOLARLY = frozenset(Path(__file__).parents[2].joinpath("tables/src/entity/scholarly-classes.txt").read_text().split())
ENTITY_URI = "http://www.wikidata.org/entity/"
ID_LETTER = {"item": "Q", "property": "P", "lexeme": "L"}
KEY_COLUMN = {
    "labels": "language",
    "descriptions": "language",
    "aliases": "language",
    "links": "site",
    "claims": None,
    "claims_labels": "language",
    "entities": None,
}
ENTITY_COLUMNS = ("id", "type", "datatype", "ns", "title", "pageid", "lastrevid", "modified")
VALUE_FIELDS = (
    "id datavalue__string precision text language amount unit upperBound lowerBound time timezone "
    "before after calendarmodel latitude longitude altitude globe entity-type numeric-id"
).split()


def entities(path: Path) -> list[Row]:
    """A one-entity-per-line file's entities in order; of a repeated id, the newest revision."""
    opener: Any = {".gz": gzip.open, ".bz2": bz2.open}.get(path.suffix, open)
    newest: dict[str, Row] = {}
    with opener(path, "rb") as lines:
        for line in lines:
            line = line.strip().rstrip(b",")
            if line in (b"", b"[", b"]"):
                continue
            entity = orjson.loads(line)
            held = newest.get(entity["id"])
            if held is None or entity.get("lastrevid", 0) >= held.get("lastrevid", 0):
                newest[entity["id"]] = entity
    return list(newest.values())


def _number(name: str, value: float | None) -> Row | None:
    return None if value is None else {f"{name}__number": float(value), f"{name}__integer": None}


def datavalue(raw: Row | None) -> Row | None:
    if raw is None:
        return None
    value = raw["value"]
    if isinstance(value, str):
        value = {"datavalue__string": value}
    row = {field: value.get(field) for field in VALUE_FIELDS}
    if raw["type"] == "wikibase-entityid" and row["id"] is None:
        row["id"] = f"{ID_LETTER[row['entity-type']]}{row['numeric-id']}"
    elif raw["type"] == "time":
        row["precision"] = {"precision__integer": row["precision"], "precision__number": None}
    elif raw["type"] == "globecoordinate":
        for name in ("precision", "latitude", "longitude"):
            row[name] = _number(name, row[name])
    return row


def snak(raw: Row) -> Row:
    return {
        "snaktype": raw.get("snaktype"),
        "property": raw["property"],
        "hash": raw.get("hash"),
        "datavalue": datavalue(raw.get("datavalue")),
        "datavalue_type": raw.get("datavalue", {}).get("type"),
        "datatype": raw.get("datatype"),
    }


def _groups(raw: Row | None) -> list[Row] | None:
    return [{"key": key, "value": [snak(s) for s in snaks]} for key, snaks in (raw or {}).items()] or None


def statement(raw: Row) -> Row:
    """A statement with its main snak still nested, as a processed table holds it."""
    references = [
        {"hash": r.get("hash"), "snaks": _groups(r.get("snaks")), "snaks-order": r.get("snaks-order") or None}
        for r in raw.get("references") or []
    ]
    return {
        "mainsnak": snak(raw["mainsnak"]),
        "type": raw.get("type"),
        "id": raw.get("id"),
        "rank": raw.get("rank"),
        "references": references or None,
        "qualifiers": _groups(raw.get("qualifiers")),
        "qualifiers-order": raw.get("qualifiers-order") or None,
    }


def claims(entity: Row) -> Iterator[Row]:
    for statements in (entity.get("claims") or entity.get("statements") or {}).values():
        best = "preferred" if any(s["rank"] == "preferred" for s in statements) else "normal"
        for raw in statements:
            rest = statement(raw)
            main, kind, guid = rest.pop("mainsnak"), rest.pop("type"), rest.pop("id")
            yield {
                "id": entity["id"],
                **main,
                "statement_type": kind,
                "statement_id": guid,
                **rest,
                "truthy": raw["rank"] == best,
            }


def rows(table: str, entity: Row) -> Iterator[Row]:
    """One entity's rows in any table but claims_labels."""
    subject = entity["id"]
    if table == "entities":
        yield {column: entity.get(column) for column in ENTITY_COLUMNS}
    elif table == "claims":
        yield from claims(entity)
    elif table == "links":
        for link in (entity.get("sitelinks") or {}).values():
            yield {"id": subject, "site": link["site"], "title": link["title"], "badges": link.get("badges") or None}
    else:
        for language, terms in (entity.get(table) or {}).items():
            for term in terms if table == "aliases" else [terms]:
                yield {"id": subject, "language": language, "value": term["value"]}


def set_of(entity: Row) -> str:
    classes = (datavalue(s["mainsnak"].get("datavalue")) for s in (entity.get("claims") or {}).get("P31", []))
    return "scholar" if any(c and c["id"] in SCHOLARLY for c in classes) else "main"


def refs(claim: Row) -> Iterator[tuple[str, str, str]]:
    """(ref, field, id of the entity that names it) for every snak of a claims row."""
    groups = list(claim["qualifiers"] or [])
    for reference in claim["references"] or []:
        groups += reference["snaks"] or []
    for one in [claim, *(s for group in groups for s in group["value"])]:
        yield one["property"], "property-labels", one["property"]
        value = one["datavalue"] or {}
        if value.get("id"):
            yield value["id"], "labels", value["id"]
        if (value.get("unit") or "").startswith(ENTITY_URI):
            yield value["unit"], "unit-labels", value["unit"].removeprefix(ENTITY_URI)


def table_rows(table: str, members: list[Row], by_id: dict[str, Row]) -> Iterator[Row]:
    """A table's rows for some entities, in published order. `by_id` spans both sets."""
    if table != "claims_labels":
        for entity in sorted(members, key=lambda e: e["id"].encode()):
            yield from rows(table, entity)
        return
    for ref, field, named in sorted({r for e in members for c in claims(e) for r in refs(c)}):
        for language, term in (by_id.get(named, {}).get("labels") or {}).items():
            yield {"field": field, "ref": ref, "language": language, "label": term["value"]}
