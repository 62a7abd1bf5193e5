"""From a query's result to the fields of an answer: what it rests on, and what to check."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Any

from ...store.base.wording import counted, option_name
from ..sql.checks.check import Verdict
from ..sql.query import CHANGE_KINDS
from ..sql.result import Result
from ..sql.table import Table
from .answer import SHOWN_ROWS
from .table_set import TableSet

_DATE = re.compile(r"(\d{4})-\d\d")


def findings(
    tables: TableSet, result: Result, asked: str | None, verdict: Verdict | None = None
) -> dict[str, Any]:
    """`asked` is the words of the user, who did not write the query; None if they did.

    The query is checked, unless the `verdict` is given.
    """
    verdict = verdict or tables.check(result, asked)
    today = tables.today if _rests_on_today(result, tables.today, asked) else None
    warnings = [*tables.gaps, *verdict.warnings, *result.warnings, *_cell_doubts(tables, result)]
    merged = any(field.name in tables.owner(table)[1].spanned for table, field in result.columns)
    if result.unknown and not (
        merged or _computes_with_text(result) or _skips_blanks(tables, result)
    ):
        rows = counted(result.unknown, "row")
        warnings.append(f"It leaves out {rows} in which a value that it needs is unknown.")
    if any(column.dtype.is_float() and not column.is_finite().all() for column in result.frame):
        warnings.append("A result is not a finite number, as after a division by 0, and is null.")
    if today is not None:
        warnings.append(about_today(today))
    read = [tables.owner(table)[1] for table in _read(result)]
    return {
        "answer": result.answer,
        "request": result.request,
        "words": result.words,
        "sql": result.sql,
        "today": today,
        "columns": result.frame.columns,
        "ordered_by": result.statement.ordered_by(result.selected.columns),
        "withheld": _withheld(result) if tables.withholds else None,
        "percentages": list(result.percentages),
        "frame": result.frame,
        "warnings": list(dict.fromkeys(warnings)),
        "checks": verdict.checks,
        "intervals": list(result.intervals),
        "is_estimate": result.is_estimate,
        "table_notes": list(dict.fromkeys(n for own in read for n in own.table_notes)),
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


def about_today(today: date) -> str:
    return f"It takes today to be {today}; {option_name('today')} sets another date."


def _withheld(result: Result) -> list[str]:
    if result.request is not None and result.request.kind in CHANGE_KINDS:
        return [name for name in result.frame.columns if name in result.columns[0].table.private]
    selected = result.selected.columns
    withheld = result.statement.withheld_in(selected)
    shown = set(selected) - set(withheld)
    return [name for name in result.frame.columns if withheld and name not in shown]


def _rows(tables: TableSet, result: Result) -> dict[str, Any]:
    if (behind := result.behind) is None:
        return {}
    name, queried = tables.owner(behind.table)
    used = _used(result, behind.table)
    return {
        "basis": f"{name}: " * (len(tables.tables) > 1 or name in tables.totals)
        + queried.basis(behind),
        "table": name,
        "used": used,
        "matched": behind.count,
        "unknown": behind.unknown,
        "row_numbers": behind.numbers[:SHOWN_ROWS],
        "rows": queried.rows(behind.numbers),
        "passages": queried.passages(used, behind.numbers),
    }


def _computes_with_text(result: Result) -> bool:
    """Whether some cells that it needs spell no value, of which it has warned by their column."""
    owned = ((table, table.fields[used.name], used) for table, used in result.columns)
    return any(used == field.parsed and table.numbers_in(field)[1] for table, field, used in owned)


def _skips_blanks(tables: TableSet, result: Result) -> bool:
    """In a workbook, a cell that was left empty holds nothing. One that says n/a is unknown."""
    from ..sql.selects.doubts import only_sums_and_matches  # sqlglot is slow to load.

    for table, field in result.columns:
        queried = tables.owner(table)[1]
        if queried.sheet is None or queried.written is None or field.name not in queried.written:
            return False
        if queried.written[field.name].count() > table.frame[field.name].count():
            return False
    return only_sums_and_matches(result.statement)


def _used(result: Result, table: Table) -> list[str]:
    return list(dict.fromkeys(field.name for owner, field in result.columns if owner is table))


def _read(result: Result) -> list[Table]:
    main = [result.behind.table] if result.behind else []
    return list(dict.fromkeys([*main, *(place.table for place in result.columns)]))


def _cell_doubts(tables: TableSet, result: Result) -> Iterator[str]:
    main = result.behind.table if result.behind else None
    for table in _read(result):
        queried, used = tables.owner(table)[1], _used(result, table)
        unknown = result.unknown and queried.spanned.keys() & used
        rows = result.rows if table is main and not unknown else None
        yield from queried.doubts(used, rows, result.constants)
        for name in queried.partial(used, result.constants):
            if rows is None or result.unknown or table.frame[name].gather(rows).has_nulls():
                yield f"{name!r} was read for only some rows, and is empty in the others."


def _rests_on_today(result: Result, today: date, asked: str | None) -> bool:
    """A model may write the date in: today's, or one of these years that the user did not give."""
    if result.uses_today or asked is None:
        return result.uses_today
    years = {found[1] for text in result.constants if (found := _DATE.match(text))}
    near = {str(today.year + step) for step in (-1, 0, 1)}
    written = (years & near) | (set(result.constants) & {str(today.year)})
    return any(year not in asked for year in written)
