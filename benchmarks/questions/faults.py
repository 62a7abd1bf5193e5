"""Faults that are put into a gold query, for checks.py. Nothing here uses the checks' own code.

Each function takes a Gold and yields Faults. One counts only if its result differs from that of
`right`. Some need what the clean databases lack, and run on an altered copy of the database.
"""

import random
import re
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import sqlglot
from sqlglot import exp

ALTERED_SHARE = 0.2


@dataclass(frozen=True)
class Fault:
    wrong: str
    right: str
    copy: str = "clean"
    right_copy: str | None = None
    """Where `right` runs, if not on the same copy."""
    words: str = ""
    """Added to the question."""
    shown_by: str | None = None
    """A query with this fault and no side effect, whose result must differ too."""


@cache
def connection(path):
    database = sqlite3.connect(f"{Path(path).resolve().as_uri()}?mode=ro", uri=True)
    database.text_factory = lambda cell: cell.decode(errors="replace")
    return database


@cache
def schema(path):
    """Each table's columns, and each foreign key as (table, column, parent, key). In lower case."""
    ask = connection(path).execute
    tables = [name.lower() for (name,) in ask("SELECT name FROM sqlite_master WHERE type='table'")]
    columns = {t: [row[1].lower() for row in ask(f'PRAGMA table_info("{t}")')] for t in tables}
    keys = [
        (table, row[3].lower(), row[2].lower(), (row[4] or "rowid").lower())
        for table in tables
        for row in ask(f'PRAGMA foreign_key_list("{table}")')
    ]
    return columns, keys


def values(path, table, column):
    query = f'SELECT "{column}" FROM "{table}" WHERE "{column}" IS NOT NULL ORDER BY 1'
    return [cell for (cell,) in connection(path).execute(query)]


def is_dated(path, table, column):
    cells = values(path, table, column)
    return bool(cells) and all(re.match(r"\d{4}-\d\d-\d\d", str(cell)) for cell in cells)


def altered(path, kind, out):
    """`holes` has keys that match nothing and times beside its dates; `respelled`, spellings."""
    columns, keys = schema(path)
    keyed = {(t, c) for table, column, *parent in keys for t, c in ((table, column), parent)}
    rng = random.Random(0)
    with closing(sqlite3.connect(out)) as copy:
        connection(path).backup(copy)
        copy.create_function("chosen", 0, lambda: rng.random() < ALTERED_SHARE)
        for table, column in ((t, c) for t, names in columns.items() for c in names):
            cell, where = f'"{column}"', "chosen()"
            if kind == "holes" and any(key[:2] == (table, column) for key in keys):
                new = "900000 + rowid"
            elif is_dated(path, table, column):
                new = f"substr({cell}, 1, 10) || ' 14:30:00'" if kind == "holes" else cell
                where = "1"
            elif kind == "respelled" and (table, column) not in keyed:
                new = f"CASE rowid % 2 WHEN 0 THEN upper({cell}) ELSE {cell} || ' ' END"
                where += f" AND {cell} GLOB '*[a-z]*'"
            else:
                continue
            copy.execute(f'UPDATE OR IGNORE "{table}" SET {cell} = {new} WHERE {where}')
        copy.commit()
    return out


class Gold:
    def __init__(self, line, path):
        self.path, self.rng = path, random.Random(line["id"])
        self.columns, self.keys = schema(path)
        known = {name for names in self.columns.values() for name in names}
        self.parsed = sqlglot.parse_one(line["sql"], dialect="sqlite")
        known |= {alias.alias.lower() for alias in self.parsed.find_all(exp.Alias)}
        for column in list(self.parsed.find_all(exp.Column)):
            if column.this.args.get("quoted") and column.name.lower() not in known:
                column.replace(exp.Literal.string(column.name))
        self.sql = sql(self.parsed)

    def each(self, *kinds):
        """Each part of some kinds, in a copy of the query of its own."""
        for at in range(len(list(self.parsed.find_all(*kinds)))):
            tree = self.parsed.copy()
            yield tree, list(tree.find_all(*kinds))[at]

    def tables(self):
        """Each table of the main query, in a copy whose columns all name their tables."""
        for tree, table in self.each(exp.Table):
            if table.parent_select is tree and table.name.lower() in self.columns:
                own = [t for t in tree.find_all(exp.Table) if t.parent_select is tree]
                for column in tree.find_all(exp.Column):
                    having = [t for t in own if column.name.lower() in self.names(t)]
                    if having and not column.table and column.parent_select is tree:
                        column.set("table", exp.to_identifier(having[0].alias_or_name))
                yield tree, table.name.lower(), f'"{table.alias_or_name}"'

    def names(self, table):
        return self.columns.get(table.name.lower(), [])

    def dates(self):
        for tree, table, alias in self.tables():
            for column in (c for c in self.columns[table] if is_dated(self.path, table, c)):
                days = [cell[:10] for cell in values(self.path, table, column)]
                yield tree, f'{alias}."{column}"', days


def sql(tree):
    return tree.sql(dialect="sqlite")


def totals(tree):
    found = tree.find_all(exp.Sum, exp.Avg, exp.Count)
    return [node for node in found if node.parent_select is tree and not node.find(exp.Distinct)]


def is_faulty(gold):
    """Whether a gold query itself cuts a tie, or gives another result if case is ignored."""
    ask = connection(gold.path).execute
    for _, select in gold.each(exp.Select):
        if select.args.get("order") and (limit := select.args.get("limit")):
            kept = limit.expression.to_py()
            keys = [term.this.copy() for term in select.args["order"].expressions]
            with suppress(sqlite3.Error):
                rows = ask(sql(select.select(*keys).limit(-1))).fetchall()
                ranks = [row[-len(keys) :] for row in rows]
                if 0 < kept < len(rows) and ranks[kept - 1] == ranks[kept]:
                    tied = {
                        row for row, rank in zip(rows, ranks, strict=True) if rank == ranks[kept]
                    }
                    if len(tied) > 1:
                        return True
    folded = gold.parsed.copy()
    for text in list(folded.find_all(exp.Literal)):
        if text.is_string and isinstance(text.parent, exp.EQ | exp.NEQ):
            text.replace(exp.Collate(this=text.copy(), expression=exp.var("NOCASE")))
    return set(ask(sql(folded))) != set(ask(gold.sql))


def repeated_rows(gold):
    """Join a table that refers to one of the query's; or drop a count's DISTINCT over a join."""
    for tree, table, alias in gold.tables():
        for child, column, _, key in (k for k in gold.keys if k[2] == table and totals(tree)):
            on = f'extra."{column}" = {alias}."{key}"'
            outer, inner = (
                sql(tree.join(f'"{child}" AS extra', on=on, join_type=kind))
                for kind in ("left", "inner")
            )
            yield Fault(inner, gold.sql, shown_by=outer)
    for tree, count in gold.each(exp.Count):
        if isinstance(count.this, exp.Distinct) and count.parent_select.args.get("joins"):
            counted = count.this.expressions[0]
            if any(key[3] == counted.name.lower() for key in gold.keys):
                count.set("this", counted)
                yield Fault(sql(tree), gold.sql)


def dropped_rows(gold):
    """Join a table to which one of the query's refers, where some keys match nothing."""
    for tree, table, alias in gold.tables():
        for _, column, parent, key in (k for k in gold.keys if k[0] == table and not tree.is_star):
            on = f'extra."{key}" = {alias}."{column}"'
            yield Fault(sql(tree.join(f'"{parent}" AS extra', on=on)), gold.sql, "holes")


def spellings(gold):
    """Change a text's case; or leave the query, and respell some of the cells."""
    for tree, literal in gold.each(exp.Literal):
        if literal.is_string and isinstance(literal.parent, exp.EQ | exp.NEQ | exp.In):
            text = literal.name
            literal.set("this", text.upper() if text.islower() else text.lower())
            yield Fault(sql(tree), gold.sql)
            yield Fault(gold.sql, gold.sql, "respelled", "clean")


def cut_tie(gold):
    """End a ranking between two different rows of one rank."""
    tree = gold.parsed.copy()
    if isinstance(tree, exp.Select) and tree.args.get("order") and not tree.args.get("distinct"):
        tree.set("limit", None)
        keys = [term.this.copy() for term in tree.args["order"].expressions]
        try:
            rows = connection(gold.path).execute(sql(tree.select(*keys))).fetchall()
        except sqlite3.Error:
            return
        for at in range(1, min(len(rows), 100)):
            if rows[at - 1] != rows[at] and rows[at - 1][-len(keys) :] == rows[at][-len(keys) :]:
                yield Fault(sql(tree.limit(at)), sql(tree.limit(at + 1)))


def not_in_nulls(gold):
    for tree, test in gold.each(exp.In):
        if isinstance(test.parent, exp.Not) and (query := test.args.get("query")):
            query.set(
                "this", exp.select("*").from_(query.copy()).union("SELECT NULL", distinct=False)
            )
            yield Fault(sql(tree), gold.sql)


def last_day(gold):
    """Ask for the rows up to a day, where they have times, and compare with the bare day."""
    for tree, column, days in gold.dates():
        for day in gold.rng.sample(days, min(len(days), 5)):
            wrong = gold.rng.choice([f"<= '{day}'", f"BETWEEN '1000-01-01' AND '{day}'"])
            right = tree.where(f"date({column}) <= '{day}'", dialect="sqlite")
            yield Fault(
                sql(tree.where(f"{column} {wrong}")), sql(right), "holes", words=f"Up to {day}."
            )


def partial_period(gold):
    """Give a total by month or by year, with rows that stop inside the last period."""
    for tree, column, days in gold.dates():
        if any(not isinstance(total, exp.Avg) for total in totals(tree)):
            for day in gold.rng.sample(days, min(len(days), 5)):
                form, length = gold.rng.choice([("%Y", 4), ("%Y-%m", 7)])
                key = sqlglot.parse_one(f"strftime('{form}', {column})", dialect="sqlite")
                whole = (
                    tree.select(key)
                    .group_by(key)
                    .where(f"{sql(key)} <= '{day[:length]}'", dialect="sqlite")
                )
                cut = (
                    tree.select(key)
                    .group_by(key)
                    .where(f"date({column}) <= '{day}'", dialect="sqlite")
                )
                yield Fault(sql(cut), sql(whole))


def contradiction(gold):
    """Write AND for the OR or the INTERSECT of tests of one column, or turn a BETWEEN round."""
    for tree, either in gold.each(exp.Or):
        if len({column.name.lower() for column in either.find_all(exp.Column)}) == 1:
            either.replace(exp.and_(either.this, either.expression))
            yield Fault(sql(tree), gold.sql)
    for tree, both in gold.each(exp.Intersect):
        one, other = (side.args.get("where") for side in (both.this, both.expression))
        if one and other and one.find(exp.Column) == other.find(exp.Column):
            joined = both.this.where(other.this)
            both.replace(joined)
            yield Fault(sql(joined if both is tree else tree), gold.sql)
    for tree, between in gold.each(exp.Between):
        low, high = between.args["low"].copy(), between.args["high"].copy()
        between.set("low", high)
        between.set("high", low)
        yield Fault(sql(tree), gold.sql)


def unasked_value(gold):
    """Change a filter's number, or add a filter on a column's middle value."""
    for tree, literal in gold.each(exp.Literal):
        if literal.is_int and isinstance(literal.parent, exp.Predicate):
            literal.set("this", str(int(literal.name) + gold.rng.choice([2, 3, 5, 10])))
            yield Fault(sql(tree), gold.sql)
    for tree, table, alias in gold.tables():
        column = gold.rng.choice(gold.columns[table])
        cells = values(gold.path, table, column)
        if cells and isinstance(middle := cells[len(cells) // 2], int | float):
            yield Fault(sql(tree.where(f'{alias}."{column}" > {middle}')), gold.sql)


KINDS = (
    repeated_rows,
    dropped_rows,
    spellings,
    cut_tie,
    not_in_nulls,
    last_day,
    partial_period,
    contradiction,
    unasked_value,
)
