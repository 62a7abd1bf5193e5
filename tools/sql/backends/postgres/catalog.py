"""What a PostgreSQL database holds: the tables that the user may read, and its functions."""

import json
from dataclasses import dataclass
from typing import Any

from .....store.tables.formats.databases import ForeignKey
from ...sandbox import Limits
from .guard import Names
from .pure_functions import PURE
from .server import Server

_LIMITS = Limits(seconds=60)
# An extension's views can show a server's workings, and other users' queries.
_RELATIONS = """
SELECT json_build_object(
    'oid', c.oid, 'schema', n.nspname, 'name', c.relname, 'kind', c.relkind,
    'written', c.oid::regclass::text, 'visible', pg_table_is_visible(c.oid),
    'comment', obj_description(c.oid, 'pg_class'), 'secured', c.relrowsecurity,
    'rows', (SELECT sum(greatest(p.reltuples, 0)) FROM pg_class p WHERE p.relkind <> 'p' AND (
        p.oid = c.oid OR p.oid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid))))),
    'columns', (
        SELECT json_agg(json_build_array(
            a.attname, format_type(a.atttypid, a.atttypmod),
            (SELECT typcategory FROM pg_type WHERE oid = a.atttypid),
            col_description(c.oid, a.attnum),
            ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = a.atttypid ORDER BY enumsortorder)
        ) ORDER BY a.attnum)
        FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
            AND has_column_privilege(c.oid, a.attnum, 'SELECT')),
    'keys', (
        SELECT json_agg(json_build_array(
            k.confrelid,
            ARRAY(SELECT attname FROM unnest(k.conkey) WITH ORDINALITY u (number, place)
                JOIN pg_attribute ON attrelid = k.conrelid AND attnum = number ORDER BY place),
            ARRAY(SELECT attname FROM unnest(k.confkey) WITH ORDINALITY u (number, place)
                JOIN pg_attribute ON attrelid = k.confrelid AND attnum = number ORDER BY place)
        ) ORDER BY k.conname)
        FROM pg_constraint k WHERE k.conrelid = c.oid AND k.contype IN ('p', 'f')))
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
    AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
    AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
    AND NOT EXISTS (SELECT FROM pg_depend d
        WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e')
ORDER BY NOT pg_table_is_visible(c.oid), n.nspname, c.relname
"""
_FUNCTIONS = """
WITH f AS (
    SELECT p.*, p.pronamespace <> 'pg_catalog'::regnamespace OR p.oid >= 16384 AS own
    FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
    WHERE n.nspname = ANY (current_schemas(true)))
SELECT json_build_array(
    ARRAY(SELECT DISTINCT proname FROM f),
    ARRAY(SELECT proname FROM f WHERE own AND provolatile = 'v'
        UNION SELECT oprname FROM pg_operator o JOIN pg_proc p ON p.oid = o.oprcode
        WHERE o.oid >= 16384 AND provolatile = 'v' AND pg_operator_is_visible(o.oid)),
    ARRAY(SELECT proname FROM f WHERE pronargs > 0 AND pronargs - pronargdefaults <= 1
        AND own AND provolatile <> 'i'),
    ARRAY(SELECT proname FROM f WHERE pronargs > 0 AND pronargs - pronargdefaults <= 1
        AND NOT own AND provolatile <> 'i' AND proargtypes[0] <> 'internal'::regtype))
"""
_KINDS = {"v": "view", "m": "materialized view", "f": "foreign table"}


@dataclass(frozen=True)
class Attribute:
    name: str
    type: str
    """As the server writes it, such as numeric(10,2)."""
    category: str
    """PostgreSQL's letter for the kind of type: S for text, N for numbers, and so on."""
    comment: str | None
    labels: list[str]
    """An enum's, in their order."""


@dataclass(frozen=True)
class Relation:
    """A table or a view."""

    schema: str
    own_name: str
    written: str
    """As a query must name it."""
    visible: bool
    """Whether its own name is enough, by the search path."""
    kind: str
    comment: str | None
    columns: tuple[Attribute, ...]
    primary_key: tuple[str, ...]
    foreign_keys: tuple[ForeignKey, ...]
    estimated_rows: int
    """By the server's statistics; 0 if it has none."""
    needs_user: bool
    """Whether its rows depend on who asks, by a policy or a foreign server's login."""


def read_relations(server: Server) -> dict[str, Relation]:
    found = {about["oid"]: about for about in _json(server, _RELATIONS) if about["columns"]}
    names = {
        oid: about["name"] if about["visible"] else f"{about['schema']}.{about['name']}"
        for oid, about in found.items()
    }
    return {names[oid]: _relation(about, names) for oid, about in found.items()}


def read_names(server: Server, relations: dict[str, Relation]) -> Names:
    [(every, unsafe, own_fields, fields)] = _json(server, _FUNCTIONS)
    tables: dict[tuple[str, ...], str] = {(r.schema, r.own_name): n for n, r in relations.items()}
    tables |= {(r.own_name,): name for name, r in relations.items() if r.visible}
    as_fields = (frozenset(fields) - PURE) | frozenset(own_fields)
    return Names(tables, frozenset(every), frozenset(unsafe), as_fields)


def _json(server: Server, sql: str) -> list[Any]:
    return [json.loads(text) for text in server.run(sql, _LIMITS, as_user=True).to_series()]


def _relation(about: dict[str, Any], names: dict[str, str]) -> Relation:
    readable = {name for name, *_ in about["columns"]}
    keys = [key for key in about["keys"] or () if readable.issuperset(key[1])]
    return Relation(
        about["schema"],
        about["name"],
        about["written"],
        about["visible"],
        _KINDS.get(about["kind"], "table"),
        about["comment"],
        tuple(Attribute(*column) for column in about["columns"]),
        next((tuple(own) for other, own, _ in keys if other == "0"), ()),
        tuple(
            ForeignKey(tuple(own), names[other], tuple(theirs))
            for other, own, theirs in keys
            if other in names
        ),
        int(about["rows"] or 0),
        about["secured"] or about["kind"] == "f",
    )
