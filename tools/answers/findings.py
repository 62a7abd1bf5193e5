"""From a query's result to the fields of an answer: what it rests on, and what to check."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Any

import polars as pl

from ...store.base.wording import counted, listed, option_name, quoted
from ..sql.result import Result
from ..sql.spellings import normalize_value, normalize_values
from ..sql.table import Table
from .answer import SHOWN_ROWS
from .table_set import TableSet

_DATE = re.compile(r"(\d{4})-\d\d")


def findings(tables: TableSet, result: Result, asked: str | None) -> dict[str, Any]:
    """`asked` is the words of the user, who did not write the query; None if they did."""
    today = tables.today if _rests_on_today(result, tables.today, asked) else None
    warnings = [*tables.gaps, *result.warnings, *(text.miss for text in result.texts if text.miss)]
    warnings += [*_unasked(result, asked), *_spellings(result), *_cell_doubts(tables, result)]
    if result.unknown:
        rows = counted(result.unknown, "row")
        warnings.append(f"It leaves out {rows} in which a value that it needs is unknown.")
    if any(column.dtype.is_float() and not column.is_finite().all() for column in result.frame):
        warnings.append("A result is not a finite number, as after a division by 0, and is null.")
    if today is not None:
        warnings.append(f"It takes today to be {today}; {option_name('today')} sets another date.")
    return {
        "answer": result.answer,
        "request": result.request,
        "words": result.words,
        "sql": result.sql,
        "today": today,
        "columns": result.frame.columns,
        "frame": result.frame,
        "warnings": list(dict.fromkeys(warnings)),
        "definitions": [
            definition
            for table in dict.fromkeys(place.table for place in result.columns)
            for definition in tables.owner(table)[1].definitions(_used(result, table))
        ],
        "merged": {
            field.name: groups
            for table, field in result.columns
            if (groups := tables.owner(table)[1].merged.get(field.name))
        },
        **_rows(tables, result),
    }


def _rows(tables: TableSet, result: Result) -> dict[str, Any]:
    if (behind := result.behind) is None:
        return {}
    name, queried = tables.owner(behind.table)
    used = _used(result, behind.table)
    return {
        "basis": f"{name}: " * (len(tables.tables) > 1) + queried.basis(behind),
        "table": name,
        "used": used,
        "matched": behind.count,
        "unknown": behind.unknown,
        "row_numbers": behind.numbers[:SHOWN_ROWS],
        "rows": queried.rows(behind.numbers),
        "passages": queried.passages(used, behind.numbers),
    }


def _used(result: Result, table: Table) -> list[str]:
    return list(dict.fromkeys(field.name for owner, field in result.columns if owner is table))


def _cell_doubts(tables: TableSet, result: Result) -> Iterator[str]:
    main = result.behind.table if result.behind else None
    for table in dict.fromkeys([main, *(place.table for place in result.columns)]):
        if table is not None:
            rows = result.rows if table is main else None
            queried, used = tables.owner(table)[1], _used(result, table)
            yield from queried.doubts(used, rows)
            for name in queried.partial(used, result.constants):
                if rows is None or result.unknown or table.frame[name].gather(rows).has_nulls():
                    yield f"{name!r} was read for only some rows, and is empty in the others."


def _unasked(result: Result, asked: str | None) -> Iterator[str]:
    for literal in result.texts if asked is not None else ():
        parts = literal.text.split("%")
        if not all(normalize_value(part) in normalize_value(asked or "") for part in parts):
            yield (
                f"The query has {literal.text!r} for {literal.place.field.name!r}, which the "
                "question does not say."
            )


def _spellings(result: Result) -> Iterator[str]:
    """Where SQL takes two spellings of one value for two values."""
    written = {literal.text for literal in result.texts}
    for literal in (
        literal for literal in result.texts if literal.one_spelling and not literal.miss
    ):
        table, field = literal.place
        if others := sorted(set(table.spellings(field, literal.text, items=False)) - written):
            yield (
                f"{field.name!r} also spells {literal.text!r} as "
                f"{listed(map(quoted, others), len(others), 3)}, which the query passes over."
            )
    for table, field in (place for place in result.grouped if place.field.type in ("text", "list")):
        values = table.sample.values(field)["value"]
        if table.sample is not table:
            values = pl.concat(
                [values, *(c for c in result.frame if c.dtype == pl.String)]
            ).unique()
        folded = normalize_values(values.drop_nulls().sort())
        if (twice := folded.is_duplicated()).any():
            ways = values.drop_nulls().sort().filter(folded == folded.filter(twice)[0])
            yield (
                f"{field.name!r} spells {counted(folded.filter(twice).n_unique(), 'value')} in "
                f"several ways, such as {quoted(ways[0])} and {quoted(ways[1])}, which count apart."
            )


def _rests_on_today(result: Result, today: date, asked: str | None) -> bool:
    """A model may write the date in: today's, or one of these years that the user did not give."""
    if result.uses_today or asked is None:
        return result.uses_today
    years = {found[1] for text in result.constants if (found := _DATE.match(text))}
    near = {str(today.year + step) for step in (-1, 0, 1)}
    written = (years & near) | (set(result.constants) & {str(today.year)})
    return any(year not in asked for year in written)
