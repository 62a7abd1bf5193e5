"""The stored reading of a table: inferred once at fit, then applied to all new rows."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field
from scipy import sparse

from ..base.arrays import FIRST_CATEGORY, Features, Sparse
from ..base.errors import InputError, did_you_mean
from ..base.events import Event, Listener, Notice, warn
from ..base.wording import counted, listed, option_name, quoted
from ..tables.cells.dates import DAY, as_datetimes
from ..tables.names import normalize_name
from ..tables.raw import RawTable
from .anomalies import Anomalies
from .column import ColumnKind, FeatureColumn, Record
from .features import encode_categories, encode_numbers, encode_text
from .inference import Inferred, infer_column
from .quantities import mixing
from .screening import reason_to_leave_out
from .text_columns import holds_text, infer_text, part_of

__all__ = ["Anomalies", "FeatureColumn", "Schema", "decode", "encode", "infer_schema"]


class Schema(Record):
    version: Literal[1] = 1
    columns: tuple[FeatureColumn, ...]
    """The columns that the models use, in the order of the training table."""
    left_out: dict[str, str] = Field(default_factory=dict)
    named: bool = True
    """False if the training rows were an array."""
    keeps_cells: bool = False
    """Whether the features carry every column as it was given, for a user's estimator."""
    optional: tuple[str, ...] = ()
    """The columns, besides those of text, that a new table may lack."""

    @property
    def feature_sources(self) -> list[str]:
        """The column behind each feature, numeric features first."""
        ordered = self._numeric + self._categorical
        return [column.name for column in ordered for _ in column.feature_names]

    @property
    def cardinalities(self) -> tuple[int, ...]:
        return tuple(len(column.categories) + FIRST_CATEGORY for column in self._categorical)

    @property
    def texts(self) -> list[FeatureColumn]:
        return [column for column in self.columns if column.kind == "text"]

    @property
    def expanded(self) -> list[FeatureColumn]:
        """Each column, followed by those derived from it."""
        return [each for column in self.columns for each in (column, *column.derived)]

    @property
    def _numeric(self) -> list[FeatureColumn]:
        return [column for column in self.expanded if column.kind != "category"]

    @property
    def _categorical(self) -> list[FeatureColumn]:
        return [column for column in self.expanded if column.kind == "category"]

    def without(self, name: str, why: str) -> "Schema":
        columns = tuple(column for column in self.columns if column.name != name)
        if len(columns) in (0, len(self.columns)):
            return self
        return self.model_copy(update={"columns": columns, "left_out": self.left_out | {name: why}})

    def match(self, columns: list[str], table: str, named: bool = True) -> dict[str, str]:
        """What a new table calls each column that the models need. It may lack those of text."""
        wanted = [column.name for column in self.columns]
        present, needed = set(columns), set(wanted)
        if named and needed <= present:
            return dict(zip(wanted, wanted, strict=True))
        if not (named and self.named):
            if len(columns) != len(wanted):
                raise InputError(
                    f"X has {len(columns)} features, but the model is expecting {len(wanted)} "
                    "features as input. Columns without names are matched by position."
                )
            return dict(zip(wanted, columns, strict=True))
        spare: dict[str, list[str]] = {}
        for name in columns:
            if name not in needed:
                spare.setdefault(normalize_name(name), []).append(name)
        found, missing = {}, []
        for name in wanted:
            matches = [name] if name in present else spare.pop(normalize_name(name), [])
            if len(matches) == 1:
                found[name] = matches[0]
            else:
                missing.append(name)
        optional = {*self.optional, *(column.name for column in self.texts)} if found else set()
        if missing := [name for name in missing if name not in optional]:
            hint = did_you_mean(missing[0], (name for name in columns if name not in needed))
            raise InputError(
                f"{table} lacks {counted(len(missing), 'column')} that the model needs: "
                f"{listed(map(quoted, missing), len(missing), 20)}.{hint} "
                "A column may be empty, but it must be there.",
                file=table,
                column=missing[0],
            )
        return found


def infer_schema(
    raw: RawTable,
    *,
    exclude: Iterable[str] = (),
    use: Iterable[str] = (),
    types: Mapping[str, ColumnKind] | None = None,
    encoder: str = "",
    guess: bool = True,
    listener: Listener = warn,
) -> Schema:
    """Decide how to read each column. Without `guess`, none is left out and no spellings merged.

    `types` settles some columns' kinds, and `encoder` names a sentence encoder for the text.
    Odd cells, such as a word among numbers, are reported by `encode`.
    """
    if not len(raw):
        raise InputError(f"{raw.name} has no rows.", file=raw.name)
    kinds = {raw.find(name): kind for name, kind in (types or {}).items()}
    excluded, forced = set(map(raw.find, exclude)), {*map(raw.find, use), *kinds}
    if both := sorted(excluded & forced):
        raise InputError(f"{quoted(both[0])} cannot be used as a feature: it has another role.")
    columns, left_out = [], {}
    for name in raw.frame.columns:
        if name in excluded:
            continue
        events: list[Event] = []
        inferred = _infer(raw, name, kinds.get(name), encoder, guess, events.append)
        if guess and name not in forced and (reason := reason_to_leave_out(inferred)):
            left_out[name] = reason
            continue
        columns.append(inferred.column)
        for event in events:
            listener(event)
    reasons = listed((f"{quoted(n)} ({why})" for n, why in left_out.items()), len(left_out), 10)
    why = f"{reasons}. {option_name('use', 'COL')} keeps one."
    if not columns:
        cause = f" Left out: {why}" if left_out else ""
        raise InputError(f"{raw.name} has no column to learn from.{cause}", file=raw.name)
    if left_out:
        listener(Notice(f"Left out {why}", file=raw.name))
    schema = Schema(columns=tuple(columns), left_out=left_out, named=raw.named)
    if encoder and not schema.texts:
        raise InputError(
            f"{option_name('embed')} is for text, and {raw.name} has no column of it. "
            f"{option_name('type', 'COL=text')} makes a column text.",
            file=raw.name,
        )
    return schema


def _infer(
    raw: RawTable, name: str, kind: ColumnKind | None, encoder: str, guess: bool, listener: Listener
) -> Inferred:
    events: list[Event] = []
    inferred = None if kind == "text" else infer_column(raw, name, guess, events.append, kind)
    undecided = kind is None and raw.cells(name).dtype == pl.String
    if inferred is None or (
        undecided and inferred.column.kind == "category" and holds_text(inferred.values)
    ):
        return infer_text(raw, name, encoder)
    if kind and inferred.column.empty and inferred.words.any():
        row = int(inferred.words.argmax())
        problem = f"{quoted(raw.cells(name)[row])} is not a {kind}, and nor is any other cell."
        raise raw.error(problem, name, row)
    if inferred.measures and inferred.measures.foreign.any():
        if kind is None:
            drop, keep = option_name("drop", name), option_name("type", f"{name}=number")
            advice = f"Write the column in one unit, or give {drop}. {keep} ignores the units."
            raise mixing(raw, name, inferred.measures, advice)
        notation = inferred.column.notation.model_copy(update={"mixed": True})
        column = inferred.column.model_copy(update={"notation": notation})
        inferred = replace(inferred, column=column)
    for event in events:
        listener(event)
    return inferred


def encode(raw: RawTable, schema: Schema, anomalies: Anomalies | None = None) -> Features:
    """The rows as the models see them, read by the schema and not by a fresh guess."""
    anomalies = anomalies or Anomalies()
    names = schema.match(raw.frame.columns, raw.name, raw.named)
    anomalies.add_rows(raw)
    blank = pl.repeat(None, len(raw), dtype=pl.String, eager=True)
    numeric, categorical, terms, cells = [], [], [], {}
    for column in schema.expanded:
        name, source, tally = names.get(column.name, column.name), raw, anomalies
        if column.name not in names:
            anomalies.add_absent(name)
            source, tally = replace(raw, frame=blank.to_frame(name)), Anomalies()
        if column.part:
            # A new name is no surprise.
            source, tally = part_of(source, name, column.part), Anomalies()
        elif schema.keeps_cells:
            cells[column.name] = source.cells(name)
        elif column.kind == "text":
            cells[column.name] = source.cells(name).cast(pl.String)
        if column.kind == "category":
            categorical.append(encode_categories(source, name, column, tally))
        elif column.kind == "text":
            compact, weights = encode_text(source, name, column, tally)
            numeric += compact
            terms.append(weights)
        else:
            numeric += encode_numbers(source, name, column, tally)
    return Features(
        np.array(numeric, np.float64).reshape(len(numeric), len(raw)).T.copy(),
        np.array(categorical, np.int32).reshape(len(categorical), len(raw)).T.copy(),
        schema.cardinalities,
        pl.DataFrame(cells) if cells else None,
        _joined(terms),
    )


def _joined(terms: list[Sparse]) -> Sparse:
    return sparse.hstack(terms, format="csr") if len(terms) > 1 else next(iter(terms), None)


def decode(features: Features, schema: Schema) -> pl.DataFrame:
    """Readable values, one column for each of the schema's."""
    numeric, categorical = iter(features.numeric.T), iter(features.categorical.T)
    columns = []
    for column in schema.expanded:
        if column.kind == "text":
            assert features.cells is not None
            cells = features.cells[column.name]
            for _ in range(column.dimensions):
                next(numeric)
        elif column.kind == "category":
            levels = pl.Series([None, "(other)", *column.categories], dtype=pl.String)
            cells = levels.gather(next(categorical))
        elif column.kind == "date":
            parts = {part: next(numeric) for part in column.parts}
            cells = as_datetimes(parts.get("days", np.full(len(features), np.nan)) * DAY)
        else:
            values = next(numeric)
            cells = pl.Series(np.sinh(values) if column.compressed else values, nan_to_null=True)
        if column.part is None:
            columns.append(cells.alias(column.name))
    return pl.DataFrame(columns)
