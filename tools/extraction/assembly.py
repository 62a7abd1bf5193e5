"""From the rows that each chunk gave to one table: merging on the key, and noting conflicts."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from ...store.text.built_table import CELL_COLUMNS, BuiltTable, Mark, TableMetadata
from ...store.text.columns import SOURCE_ID, ColumnSpec
from ...store.text.documents import Corpus
from ..sql.literals import spelled
from ..sql.spellings import normalize_value
from .cell_values import dtype_of
from .chunks import sentence_at
from .claims import Claim


@dataclass(frozen=True)
class Mention:
    """One row, as one chunk gave it."""

    document: int
    claims: tuple[Claim, ...]
    unit: Hashable = None
    """Mentions with the same unit are parts of one row: a long text that had to be cut."""


def assemble(
    mentions: Sequence[Mention], corpus: Corpus, about: TableMetadata, *, drop_unsupported: bool
) -> BuiltTable:
    """The table of some mentions, which come in the order of the text."""
    groups = _groups(mentions, corpus, about.key)
    values: dict[str, list[Any]] = {column.name: [] for column in about.columns}
    cells = []
    for row, group in enumerate(groups):
        for column in about.columns:
            claims = [c for mention in group for c in mention.claims if c.column == column.name]
            used = [c for c in claims if not (drop_unsupported and c.mark == "unsupported")]
            value, conflict = _settle(column, used)
            values[column.name].append(value)
            cells += [
                _cell(row, c, "conflict" if conflict and c in used else c.mark) for c in claims
            ]
    documents, copied = corpus.documents, () if corpus.kept is None else corpus.kept
    kept = [_kept(column, groups, corpus, about.key) for column in copied]
    cells += [line for _, conflicts in kept for line in conflicts]
    frame = pl.DataFrame(
        [
            pl.Series(SOURCE_ID, [documents[g[0].document].id for g in groups], pl.String),
            *(column for column, _ in kept),
            *(pl.Series(c.name, values[c.name], dtype_of(c)) for c in about.columns),
        ]
    )
    read = [(document.id, document.text) for document in documents[: about.texts]]
    texts = pl.DataFrame(read, {SOURCE_ID: pl.String, "text": pl.String}, orient="row")
    return BuiltTable(frame, pl.DataFrame(cells, CELL_COLUMNS, orient="row"), texts, about)


def same_value(value: Any) -> str:
    """Equal for the spellings of one value."""
    return normalize_value(spelled(value))


def _groups(mentions: Sequence[Mention], corpus: Corpus, key: str | None) -> list[list[Mention]]:
    rows: dict[Hashable, list[Mention]] = {}
    for position, mention in enumerate(mentions):
        rows.setdefault(position if mention.unit is None else (mention.unit,), []).append(mention)
    merged: dict[Hashable, list[Mention]] = {}
    for position, row in enumerate(rows.values()):
        names = {same_value(c.value) for m in row for c in m.claims if c.column == key}
        if corpus.kept is not None and key in corpus.kept.columns:
            kept = corpus.kept[key or ""][row[0].document]
            names = set() if kept is None else {same_value(kept)}
        merged.setdefault(names.pop() if len(names) == 1 else position, []).extend(row)
    return list(merged.values())


def _settle(column: ColumnSpec, claims: list[Claim]) -> tuple[Any, bool]:
    """A cell's value, and whether its claims conflict. Those on a list add up."""
    distinct: dict[str, Any] = {}
    for claim in claims:
        distinct.setdefault(same_value(claim.value), claim.value)
    values = list(distinct.values())
    if column.many:
        return values or None, False
    return values[0] if len(values) == 1 else None, len(values) > 1


def _cell(row: int, claim: Claim, mark: Mark) -> tuple[Any, ...]:
    chunk, document = claim.chunk, claim.chunk.document
    start, end = claim.span or (None, None)
    low, high = sentence_at(document.text, *claim.span) if claim.span else (chunk.start, chunk.end)
    return (
        row, claim.column, spelled(claim.value), mark, document.id, start, end,
        document.text[low:high], low, claim.call,
    )  # fmt: skip


def _kept(
    column: pl.Series, groups: list[list[Mention]], corpus: Corpus, key: str | None
) -> tuple[pl.Series, list[tuple[Any, ...]]]:
    """A column that is copied from the source, and the candidates of its conflicts."""
    values, conflicts = column.to_list(), []
    sources: list[int | None] = []
    for row, group in enumerate(groups):
        known = list(dict.fromkeys(m.document for m in group if values[m.document] is not None))
        agree = column.name == key or all(values[at] == values[known[0]] for at in known)
        sources.append(known[0] if known and agree else None)
        for at in () if agree else known:
            stated = row, column.name, spelled(values[at]), "conflict", corpus.documents[at].id
            conflicts.append(stated + (None,) * (len(CELL_COLUMNS) - len(stated)))
    return column.gather(pl.Series(sources, dtype=pl.Int64)), conflicts
