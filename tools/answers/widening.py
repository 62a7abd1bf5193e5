"""A queried table with columns that were read from its text, merged or corrected."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from ...store.base.errors import InputError
from ...store.base.events import Listener
from ...store.base.wording import option_name
from ...store.text.built_table import CELL_COLUMNS, BuiltTable, Failure, TableMetadata
from ...store.text.columns import SOURCE_ID, ColumnSpec
from ..extraction.corrections import Correction, correct
from ..extraction.merging import Merged, merged_frame, merged_table
from ..extraction.phrases import UNSPACED
from .queried_table import QueriedTable

_PROFILED_ROWS, _FEWEST_WORDS = 1000, 3


def free_text_columns(queried: QueriedTable) -> Iterator[str]:
    """The columns that may be judged: a quarter of their cells run to a few words."""
    table = queried.table
    for name, field in table.fields.items():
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
    own = own.rename({name: f"{name}_" for name in own.columns if name.lower() == SOURCE_ID})
    about = TableMetadata(
        columns=(),
        llm=llm,
        reading=f"the column {column!r}",
        texts=texts.height,
        row_per="text",
        named_by=queried.table.label if queried.table.label in own else None,
        shown=tuple(name for name in own.columns if name not in queried.table.private),
    )
    return BuiltTable(pl.DataFrame([ids, *own]), pl.DataFrame(schema=CELL_COLUMNS), texts, about)


def with_columns(
    table: BuiltTable,
    columns: Sequence[ColumnSpec],
    values: Sequence[pl.Series],
    cells: pl.DataFrame,
    scopes: dict[str, str],
    failures: Sequence[Failure] = (),
) -> BuiltTable:
    """The same rows with more columns, which replace any of their names."""
    names, about = [column.name for column in columns], table.about
    update = {
        "columns": (*(c for c in about.columns if c.name not in names), *columns),
        "scopes": about.scopes | scopes,
        "failures": (*about.failures, *failures),
    }
    others = table.cells.filter(~pl.col("column").is_in(names))
    return replace(
        table,
        frame=table.frame.with_columns(values),
        cells=pl.concat([others, cells]).sort("row", maintain_order=True),
        about=about.model_copy(update=update),
    )


def with_earlier_columns(table: BuiltTable, earlier: BuiltTable | None) -> BuiltTable:
    """The table with the columns that other questions added to the same rows."""
    if earlier is None or len(earlier) != len(table):
        return table
    shared = [n for n in table.frame.columns[1:] if n not in table.about.scopes]
    if not all(n in earlier.frame and earlier.frame[n].equals(table.frame[n]) for n in shared):
        return table
    scopes = {n: scope for n, scope in earlier.about.scopes.items() if n not in table.frame}
    columns = [column for column in earlier.about.columns if column.name in scopes]
    cells = earlier.cells.filter(pl.col("column").is_in(list(scopes)))
    return with_columns(table, columns, [earlier.frame[name] for name in scopes], cells, scopes)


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
