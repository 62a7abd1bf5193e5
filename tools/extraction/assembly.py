"""From the rows that each chunk gave to one table: merging on the key, and noting conflicts."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import polars as pl

from ...store.text.built_table import CELL_COLUMNS, BuiltTable, LeftOut, TableMetadata
from ...store.text.columns import SOURCE_ID, ColumnSpec
from ...store.text.documents import Corpus
from ..sql.literals import spelled
from ..sql.spellings import normalize_value
from .cell_values import dtype_of
from .claims import Claim


@dataclass(frozen=True)
class Mention:
    """One row, as one chunk gave it."""

    document: int
    claims: tuple[Claim, ...]
    unit: Hashable = None
    """Mentions with the same unit are parts of one row: a long text that had to be cut."""


@dataclass(frozen=True)
class Rules:
    """How the claims on a cell become its value."""

    keep_unsupported: bool = False
    merged: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By column, the spelling that stands for each of several."""

    def identity(self, claim: Claim) -> str:
        """Equal for the claims that give one value."""
        return same_value(self.merged.get(claim.column, {}).get(claim.value, claim.value))


def assemble(
    mentions: Sequence[Mention], corpus: Corpus, about: TableMetadata, rules: Rules
) -> BuiltTable:
    """The table of some mentions, which come in the order of the text."""
    groups = _groups(mentions, corpus, about.key, rules)
    if not rules.keep_unsupported and about.row_per != "text":
        invented = [claim for group in filter(_is_invented, groups) for claim in _claims(group)]
        groups = [group for group in groups if not _is_invented(group)]
        about = about.model_copy(update={"left_out_rows": tuple(map(_left_out, invented))})
    rows = list(map(_claims, groups))
    extracted, cells = fill(about.columns, rows, rules)
    documents, copied = corpus.documents, () if corpus.kept is None else corpus.kept
    kept = [_kept(column, groups, corpus, about.key) for column in copied]
    conflicts = [line for _, lines in kept for line in lines]
    cells = pl.concat([cells, pl.DataFrame(conflicts, CELL_COLUMNS, orient="row")])
    ids = pl.Series(SOURCE_ID, [documents[g[0].document].id for g in groups], pl.String)
    frame = pl.DataFrame([ids, *(column for column, _ in kept), *extracted])
    read = [(document.id, document.text) for document in documents[: about.texts]]
    texts = pl.DataFrame(read, {SOURCE_ID: pl.String, "text": pl.String}, orient="row")
    if any(pages := [document.pages for document in documents[: about.texts]]):
        texts = texts.with_columns(pl.Series("pages", pages, pl.List(pl.Int64)))
    if any(scanned := [list(map(list, document.scanned)) for document in documents[: about.texts]]):
        texts = texts.with_columns(pl.Series("scanned", scanned, pl.List(pl.List(pl.Int64))))
    return BuiltTable(frame, cells, texts, about)


def fill(
    columns: Sequence[ColumnSpec], rows: Iterable[Sequence[Claim]], rules: Rules
) -> tuple[list[pl.Series], pl.DataFrame]:
    """The columns that each row's claims give, and the lines of their cells."""
    values: dict[str, list[Any]] = {column.name: [] for column in columns}
    lines = []
    for row, claims in enumerate(rows):
        for column in columns:
            value, marked = _settle(column, [c for c in claims if c.column == column.name], rules)
            values[column.name].append(value)
            lines += [_line(row, claim) for claim in marked]
    series = [pl.Series(c.name, values[c.name], dtype_of(c)) for c in columns]
    return series, pl.DataFrame(lines, CELL_COLUMNS, orient="row")


def same_value(value: Any) -> str:
    """Equal for the spellings of one value."""
    return _normalized(spelled(value))


_normalized = lru_cache(maxsize=4096)(normalize_value)


def _claims(group: Sequence[Mention]) -> list[Claim]:
    return [claim for mention in group for claim in mention.claims]


def _is_invented(group: Sequence[Mention]) -> bool:
    return all(claim.mark == "unsupported" for claim in _claims(group))


def _left_out(claim: Claim) -> LeftOut:
    source_id = claim.chunk.document.id
    return LeftOut(source_id=source_id, column=claim.column, value=spelled(claim.value))


def _groups(
    mentions: Sequence[Mention], corpus: Corpus, key: str | None, rules: Rules
) -> list[list[Mention]]:
    rows: dict[Hashable, list[Mention]] = {}
    for position, mention in enumerate(mentions):
        rows.setdefault(position if mention.unit is None else (mention.unit,), []).append(mention)
    merged: dict[Hashable, list[Mention]] = {}
    for position, row in enumerate(rows.values()):
        claims = [claim for mention in row for claim in mention.claims if claim.column == key]
        names = set(map(rules.identity, _standing(claims)))
        if corpus.kept is not None and key in corpus.kept.columns:
            kept = corpus.kept[key or ""][row[0].document]
            names = set() if kept is None else {same_value(kept)}
        merged.setdefault(names.pop() if len(names) == 1 else position, []).extend(row)
    return list(merged.values())


def _settle(column: ColumnSpec, claims: list[Claim], rules: Rules) -> tuple[Any, list[Claim]]:
    """A cell's value, and its claims with their final marks. Those on a list add up."""
    claims = [claim for claim in claims if not claim.only_denies] or claims
    used = [c for c in claims if c.mark != "passed_over"] if column.many else _standing(claims)
    distinct: dict[str, Any] = {}
    for claim in used:
        if claim.mark != "unsupported" or rules.keep_unsupported:
            distinct.setdefault(rules.identity(claim), claim.value)
    values = list(distinct.values())
    if column.many:
        return values or None, claims
    if len(values) > 1:
        return None, [replace(c, mark="conflict") if c.span and c in used else c for c in claims]
    return next(iter(values), None), claims


def _standing(claims: list[Claim]) -> list[Claim]:
    """A value that the text supports leaves no room for one that it does not."""
    live = [claim for claim in claims if claim.mark != "passed_over"]
    return [claim for claim in live if claim.span] or live


def _line(row: int, claim: Claim) -> tuple[Any, ...]:
    document = claim.chunk.document
    (start, end), (low, high) = claim.span or (None, None), claim.passage
    at = low if start is None else start
    return (
        row, claim.column, spelled(claim.value), claim.mark, document.id, start, end,
        document.text[low:high], low, claim.call, document.page(at), document.is_scanned(at),
        None, None,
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
