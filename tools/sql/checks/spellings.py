"""A text that matches no cell, a test that misses its other spellings, and groups split by them."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl
from sqlglot import exp

from ....store.base.wording import counted, listed, quoted
from ..selects.rewriting import Node, count_where, fill, over_rows
from ..selects.statement import Statement, group_keys
from ..spellings import normalize_values
from ..table import Place
from .check import Finding
from .subject import Subject

_EQUALITIES = (exp.EQ, exp.NEQ, exp.In)
_PATTERNS = (exp.Like, exp.ILike, exp.Contains, exp.StartsWith, exp.EndsWith, exp.ArrayContains)
_MOST_SPELLINGS = 200
_IF_MISSING = (
    "If the table writes the same thing in another way, use its spelling. If the thing is just not "
    "there, never swap it for a different thing."
)


@dataclass(frozen=True, eq=False)
class TextTest:
    """A text that a query compares with a text column."""

    place: Place
    text: str
    column: exp.Column
    whole: Node
    """The test as the query has it, which may be negative or list other texts."""
    alone: Node
    """Whether a cell matches this text."""


def text_tests(statement: Statement) -> Iterator[TextTest]:
    for test in statement.find(*_EQUALITIES, *_PATTERNS, exp.ArrayOverlaps):
        cell, values = test.this, test.expressions or [test.args.get("expression")]
        if isinstance(test, exp.EQ | exp.NEQ) and not cell.find(exp.Column):
            cell, values = test.expression, [cell]
        if isinstance(test, exp.ArrayOverlaps) and isinstance(test.expression, exp.Array):
            values = [exp.Array(expressions=[item.copy()]) for item in test.expression.expressions]
        columns = list(cell.find_all(exp.Column))
        place = statement.place(columns[0]) if len(columns) == 1 else None
        if place is None or place.field.type not in ("text", "list"):
            continue
        for value in filter(None, values):
            texts = [node.name for node in value.find_all(exp.Literal) if node.is_string]
            if len(texts) == 1 and texts[0].strip("%") and not value.find(exp.Column, exp.Query):
                kind = exp.EQ if isinstance(test, _EQUALITIES) else type(test)
                text = texts[0].strip("%") if kind in (exp.Like, exp.ILike) else texts[0]
                alone = kind(this=cell.copy(), expression=value.copy())
                if isinstance(test.parent, exp.Escape):
                    alone = exp.Escape(this=alone, expression=test.parent.expression.copy())
                yield TextTest(place, text, columns[0], test, alone)


def spellings(subject: Subject) -> Iterator[Finding]:
    for test in text_tests(subject.statement):
        if found := _of_test(subject, test):
            yield found
    for select in subject.statement.find(exp.Select):
        yield from _of_groups(subject, select)


def _of_test(subject: Subject, test: TextTest) -> Finding | None:
    (table, field), text = test.place, test.text
    name = exp.column(field.sql_name, quoted=True)
    bare = test.alone.transform(lambda node: name.copy() if isinstance(node, exp.Column) else node)
    passing = exp.select("1").from_(subject.statement.named(table)).where(bare).limit(1)
    if (found := subject.probe.rows(passing)) is None:
        return None
    exact = isinstance(test.alone, exp.EQ) and isinstance(test.alone.this, exp.Column)
    if exact and field.separator and table.lists_among_others(field, text):
        said = (
            f"Some cells of {field.name!r} have {text!r} among other items, and are not equal to "
            "it. To include them, ask which rows list it."
        )
        advice = "" if found else _IF_MISSING
        return Finding("spellings", False, said, {}, advice, alone=test.place)
    if not found:
        items = field.type == "list" or isinstance(test.alone, exp.ArrayOverlaps)
        said = table.lacks(field, text, items=items)
        return Finding("spellings", False, said, {"rows": 0}, _IF_MISSING, alone=test.place)
    said = f"{field.name!r} has {text!r}, and no other spelling of it changes the result."
    return _passed_over(subject, test) or Finding("spellings", True, said, {"missed": 0})


def _passed_over(subject: Subject, test: TextTest) -> Finding | None:
    (table, field), whole, select = test.place, test.whole, test.whole.parent_select
    if select is None or field.type != "text":
        return None
    wider: Node | None
    if isinstance(test.alone, exp.EQ):
        ways = table.spellings(field, test.text, items=False)[:_MOST_SPELLINGS]
        written = {node.name for node in whole.find_all(exp.Literal)}
        wider = test.column.isin(*ways) if set(ways) - written else None
    elif isinstance(whole.this, exp.Column) and _heeds_case(subject, test):
        folded = {key: fill("lower(:x)", x=test.alone.args[key]) for key in ("this", "expression")}
        wider = type(test.alone)(**folded)
    else:
        wider = None
    if wider is None:
        return None
    negative = isinstance(whole, exp.NEQ) or bool(whole.args.get("negate"))
    missed = fill(
        ":wider AND :whole" if negative else ":wider AND NOT :whole", wider=wider, whole=whole
    )
    query = subject.rows_but_for(whole, select, test.column, count_where(missed)).where(missed)
    found = subject.probe.rows(query.group_by("1").order_by("2 DESC", "1"), select)
    mended = fill(
        "(:whole AND NOT :wider)" if negative else "(:whole OR :wider)", whole=whole, wider=wider
    )
    if not found or not subject.changes((whole, mended)):
        return None
    rows = sum(int(count) for _, count in found)
    others = listed((quoted(way) for way, _ in found), len(found), 3)
    text = (
        f"{field.name!r} also spells {test.text!r} as {others}, in {counted(rows, 'row')} that the "
        "test passes over."
    )
    counts = {"missed": rows, "spellings": len(found)}
    return Finding("spellings", False, text, counts, "Take in every spelling of the same thing.")


def _heeds_case(subject: Subject, test: TextTest) -> bool:
    kinds = exp.Like | exp.Contains | exp.StartsWith | exp.EndsWith
    cased = test.text.lower() != test.text.upper()
    return cased and isinstance(test.alone, kinds) and subject.statement.dialect != "sqlite"


def _of_groups(subject: Subject, select: Node) -> Iterator[Finding]:
    distinct = (node for node in select.find_all(exp.Distinct) if node.parent_select is select)
    keys = [*group_keys(select), *(key for node in distinct for key in node.expressions)]
    for key in dict.fromkeys(keys):
        place = subject.statement.place(key)
        if place is None or place.field.type not in ("text", "list"):
            continue
        table, field = place
        values = table.sample.values(field)["value"]
        if table.sample is not table:
            shown = (cells for cells in subject.result.selected if cells.dtype == pl.String)
            values = pl.concat([values, *shown]).drop_nulls().unique()
        if not (twins := _twins(values)).is_empty():
            among = key.isin(*twins.head(_MOST_SPELLINGS))
            found = subject.probe.rows(over_rows(select, key).where(among).distinct(), select)
            twins = _twins(pl.Series([cell for (cell,) in found or ()], dtype=pl.String))
        if twins.is_empty():
            text = f"No two spellings of one value of {field.name!r} were found to count apart."
            yield Finding("spellings", True, text, {"values": len(values), "split": 0})
            continue
        split = normalize_values(twins).n_unique()
        text = (
            f"{field.name!r} spells {counted(split, 'value')} in several ways, such as "
            f"{quoted(twins[0])} and {quoted(twins[1])}, which count apart."
        )
        advice = "If they are the same thing, group by one form of it, such as lower(trim(...))."
        yield Finding("spellings", False, text, {"values": len(values), "split": split}, advice)


def _twins(values: pl.Series) -> pl.Series:
    """The values that another one spells too, each beside its twins."""
    both = pl.DataFrame({"folded": normalize_values(values), "value": values})
    return both.filter(pl.col("folded").is_duplicated()).sort("folded", "value")["value"]
