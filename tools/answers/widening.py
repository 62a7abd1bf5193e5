"""A queried table with columns that were read from its text, merged or corrected."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import polars as pl

from ...store.base.arrays import Ints
from ...store.base.errors import InputError
from ...store.base.events import Listener
from ...store.base.wording import option_name
from ...store.text.built_table import CELL_COLUMNS, BuiltTable, TableMetadata
from ...store.text.columns import SOURCE_ID, ColumnSpec
from ..extraction.corrections import Correction, correct
from ..extraction.merging import Merged, groups_of, merged_frame, merged_table
from ..extraction.phrases import UNSPACED
from ..sql.literals import spelled
from ..sql.plain_words import describe_condition
from ..sql.query import Condition, comparisons
from .queried_table import QueriedTable

_PROFILED_ROWS, _FEWEST_WORDS = 1000, 3


def free_text_columns(queried: QueriedTable) -> Iterator[str]:
    """The columns that may be judged: a quarter of their cells run to a few words."""
    table = queried.table
    for name, field in () if table.live else table.fields.items():
        if field.type == "text" and name not in table.private and not field.holds_lists:
            cells = table.frame[name].drop_nulls().head(_PROFILED_ROWS)
            words = cells.str.count_matches(rf"[{UNSPACED}]{{3}}|[\pL\pM'’--[{UNSPACED}]]{{2,}}")
            if len(cells) and 4 * (words >= _FEWEST_WORDS).sum() >= len(cells):
                yield name


def with_texts(queried: QueriedTable, column: str | None, llm: str) -> BuiltTable:
    """The table as a built one, whose texts are a column's cells; itself, if it was built."""
    if queried.built is not None:
        return queried.built
    assert column is not None
    own, earlier = queried.table.frame, queried.judged
    ids = (f"{column}:" + pl.int_range(own.height, eager=True).cast(pl.String)).alias(SOURCE_ID)
    texts = pl.DataFrame({SOURCE_ID: ids, "text": own[column]}).drop_nulls()
    if earlier is not None:
        texts = pl.concat([earlier.texts, texts]).unique(SOURCE_ID, maintain_order=True)
        return replace(earlier, frame=earlier.frame.with_columns(ids), texts=texts)
    shown = [name for name in own.columns if name not in queried.table.private]
    own = own.rename({name: f"{name}_" for name in own.columns if name.lower() == SOURCE_ID})
    about = TableMetadata(
        columns=(),
        llm=llm,
        reading=f"the column {column!r}",
        texts=texts.height,
        row_per="text",
        named_by=queried.table.label if queried.table.label in own else None,
        shown=tuple(name if name in own else f"{name}_" for name in shown),
    )
    return BuiltTable(pl.DataFrame([ids, *own]), pl.DataFrame(schema=CELL_COLUMNS), texts, about)


@dataclass(frozen=True)
class Scope:
    """The rows for which a column is read."""

    rows: Ints
    source: str
    """As in "Judged from 'review'"."""
    where: Condition | None


def unread_rows(table: BuiltTable, columns: Sequence[ColumnSpec], scope: Scope) -> Ints:
    """Those of the scope in which one of the columns has yet to get a value."""
    read = (table.cells.filter(column=column.name)["row"].to_numpy() for column in columns)
    return np.setdiff1d(scope.rows, reduce(np.intersect1d, read))


def with_columns(
    table: BuiltTable,
    columns: Sequence[ColumnSpec],
    values: Sequence[pl.Series],
    cells: pl.DataFrame,
    scope: Scope,
) -> BuiltTable:
    """The same rows with more columns. One that the table has in part keeps its cells."""
    about, frame = table.about, table.frame
    scopes, partial = dict(about.scopes), dict(about.partial)
    for name in (column.name for column in columns):
        if scope.where is None:
            scopes[name] = scope.source
            partial.pop(name, None)
        elif name in partial or name not in scopes:
            opening = f"{scopes[name]}, or" if name in partial else f"{scope.source}, only"
            scopes[name] = f"{opening} where {describe_condition(scope.where)}"
            partial[name] = [spelled(v) for test in comparisons(scope.where) for v in test.values]
    filled = [pl.coalesce(frame[new.name], new) if new.name in frame else new for new in values]
    cells = cells.join(table.cells, on=["row", "column"], how="anti", maintain_order="left")
    update = {"scopes": scopes, "partial": partial}
    return _joined(table, columns, frame.with_columns(filled), cells, update)


def with_earlier_columns(table: BuiltTable, earlier: BuiltTable | None) -> BuiltTable:
    """The table with the columns that other questions added to the same rows."""
    if earlier is None or len(earlier) != len(table):
        return table
    about, old = table.about, earlier.about
    shared = [name for name in table.frame.columns[1:] if name not in about.scopes]
    if not all(n in earlier.frame and earlier.frame[n].equals(table.frame[n]) for n in shared):
        return table
    scopes = {name: scope for name, scope in old.scopes.items() if name not in table.frame}
    partial = about.partial | {name: old.partial[name] for name in scopes if name in old.partial}
    learned = about.learned | {name: own for name, own in old.learned.items() if name in scopes}
    sampled = (*about.sampled, *(name for name in old.sampled if name in scopes))
    return _joined(
        table,
        [column for column in old.columns if column.name in scopes],
        table.frame.with_columns(earlier.frame[name] for name in scopes),
        earlier.cells.filter(pl.col("column").is_in(list(scopes))),
        {
            "scopes": about.scopes | scopes,
            "partial": partial,
            "learned": learned,
            "sampled": sampled,
        },
    )


def _joined(
    table: BuiltTable,
    columns: Sequence[ColumnSpec],
    frame: pl.DataFrame,
    cells: pl.DataFrame,
    update: Mapping[str, object],
) -> BuiltTable:
    specs = tuple(dict.fromkeys([*table.about.columns, *columns]))
    cells = pl.concat([table.cells, cells]).sort("row", maintain_order=True)
    about = table.about.model_copy(update={**update, "columns": specs})
    return replace(table, frame=frame, cells=cells, about=about)


def widened(queried: QueriedTable, built: BuiltTable) -> QueriedTable:
    """`built` is what `with_texts` gave, with the new columns."""
    if queried.built is not None:
        table = queried.table.changed(built.frame, built.descriptions())
        return replace(queried, table=table, built=built, gaps=tuple(built.gaps()))
    new = [built.frame[column.name] for column in built.about.columns]
    table = queried.table.changed(queried.table.frame.with_columns(new), built.descriptions())
    written = None if queried.written is None else queried.written.with_columns(new)
    gaps = tuple(dict.fromkeys([*queried.gaps, *built.gaps()]))
    return replace(queried, table=table, written=written, judged=built, gaps=gaps)


def merged(queried: QueriedTable, groups: Merged) -> QueriedTable:
    shown = {name: groups_of(values) for name, values in groups.items()}
    queried = replace(queried, merged={**queried.merged, **shown})
    if queried.built is not None:
        return widened(queried, merged_table(queried.built, groups))
    table = queried.table.changed(merged_frame(queried.table.frame, groups), {})
    written = None if queried.written is None else merged_frame(queried.written, groups)
    return replace(queried, table=table, written=written)


def corrected(
    queried: QueriedTable, corrections: Sequence[Correction], listener: Listener
) -> QueriedTable:
    if not corrections:
        return queried
    if queried.built is None:
        raise InputError(
            f"{corrections[0].place}: {option_name('corrections')} is for a table as `tabulate` "
            "wrote it, a column that a question has added, or a merged spelling. "
            f"{corrections[0].column!r} is none of these."
        )
    return widened(queried, correct(queried.built, corrections, listener))
