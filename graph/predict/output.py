"""The table that `predict` writes: which columns it has, and their values for a batch."""

import numpy as np
import polars as pl

from ...agents.reasoners.intervals import ClassSets
from ...store.base.arrays import Bools, Floats, Ints
from ...store.base.errors import InputError
from ...store.base.wording import option_name, quoted
from ...store.schema.target import Target
from ...store.tables.names import find_column, normalize_name
from ...tools.reasons import column_contributions, telling_words
from ...tools.threshold import choose_classes, parse_threshold
from ..fit.model import FittedModel
from ..fit.uncertainty import intervals_of
from .batches import BatchReader, NewRows
from .settings import OutputSettings


class Output:
    """Refuses bad settings when it is made, before any row is predicted."""

    def __init__(self, reader: BatchReader, settings: OutputSettings) -> None:
        self._model, source = reader.model, reader.source
        card = self._model.card
        self._threshold = parse_threshold(card.threshold_in_use(settings.threshold), card.target)
        self._reasons = min(settings.reasons, len(card.features.columns))
        self._check_reasons()
        self._probabilities = [f"proba_{name}" for name in card.target.classes]
        reasons = [f"reason_{n + 1}{end}" for n in range(self._reasons) for end in ("", "_effect")]
        self.intervals = None
        if settings.interval is not None:
            self.intervals = intervals_of(self._model, settings.interval)
        ends = (
            [] if self.intervals is None else ["plausible"] if card.width > 1 else ["low", "high"]
        )
        results = ["prediction", *ends, *self._probabilities, "hard", "decided_by", *reasons]
        carried = [reader.id_column, *map(source.find, settings.keep)]
        kept = list(dict.fromkeys(name for name in carried if name is not None))
        own = ["row", *results]
        if settings.select is None:
            _refuse_collisions(kept, own)
            self._columns = {"row": ("row", True)} | {name: (name, False) for name in kept}
            self._columns |= {name: (name, True) for name in results}
        elif settings.keep:
            raise InputError("--select names every column to write, so it takes no --keep.")
        else:
            self._columns = _selection(settings.select, own, source.columns, source.name)

    def frame(self, rows: NewRows, record: pl.DataFrame) -> pl.DataFrame:
        target, values = self._model.card.target, record["values"].to_numpy()
        own = {name: record[name] for name in ("row", "hard", "decided_by")}
        chosen: Ints = np.zeros(len(values), np.intp)
        if target.task == "regression":
            own["prediction"] = record["decided"]
        else:
            chosen = choose_classes(values, self._threshold)
            own["prediction"] = target.labels(chosen)
            own |= dict(zip(self._probabilities, map(pl.Series, values.T), strict=True))
        if self._reasons:
            for n, (text, effect) in enumerate(
                explain(self._model, rows, chosen, self._reasons), 1
            ):
                own |= {f"reason_{n}": text, f"reason_{n}_effect": effect}
        if isinstance(self.intervals, ClassSets):
            own["plausible"] = _class_lists(target, self.intervals.plausible(values, chosen))
        elif self.intervals is not None:
            nearby = self._model.evidence.neighbors(record["neighbors"].to_numpy())
            low, high = self.intervals.ends(
                values[:, 0], record["pool"].to_numpy()[:, :, None], nearby
            )
            own |= {"low": pl.Series(low), "high": pl.Series(high)}
        return pl.DataFrame(
            {
                name: own[column] if is_own else rows.raw.cells(column)
                for name, (column, is_own) in self._columns.items()
            }
        )

    def _check_reasons(self) -> None:
        pool = self._model.pool
        if self._reasons and not (pool and pool.explains):
            raise InputError(
                f"{option_name('reasons')} needs xgboost, lightgbm or catboost in the model's pool."
            )


def explain(
    model: FittedModel, rows: NewRows, chosen: Ints, count: int
) -> list[tuple[pl.Series, pl.Series]]:
    """The phrases and effects of the columns that moved each row's chosen output most, in order.

    It is empty if the pool has no boosted trees.
    """
    schema, raw, each = model.card.features, rows.raw, np.arange(len(rows))
    contributions = column_contributions(model.pool, rows.queries.features, schema)
    if contributions is None:
        return []
    effects = contributions[each, :, chosen]
    names = schema.match(raw.frame.columns, raw.name, raw.named)
    phrases = pl.concat(
        _words(model, rows, column.name, chosen, np.sign(effect))
        if column.kind == "text"
        else f"{column.name} = " + _spelled(raw.cells(names[column.name]))
        for column, effect in zip(schema.columns, effects.T, strict=True)
    )
    return [
        (
            phrases.gather(column * len(rows) + each),
            pl.Series(effects[each, column], dtype=pl.Float32),
        )
        for column in np.argsort(-np.abs(effects), kind="stable").T[:count]
    ]


def _words(model: FittedModel, rows: NewRows, name: str, chosen: Ints, signs: Floats) -> pl.Series:
    pool, features = model.pool, rows.queries.features
    assert pool is not None
    assert features.cells is not None
    words = telling_words(pool, features, model.card.features, name, chosen, signs)
    return (f"{name} has " + words).fill_null(f"{name} = " + _spelled(features.cells[name]))


def _class_lists(target: Target, plausible: Bools) -> pl.Series:
    rows, classes = np.nonzero(plausible)
    pairs = pl.DataFrame({"row": rows, "label": target.labels(classes)})
    return pairs.group_by("row", maintain_order=True).agg("label")["label"]


def _spelled(cells: pl.Series) -> pl.Series:
    text = cells.dt.to_string("polars") if cells.dtype == pl.Duration else cells.cast(pl.String)
    return text.fill_null("(missing)")


def _refuse_collisions(kept: list[str], own: list[str]) -> None:
    # Up to case, since DuckDB and spreadsheets' lookups do not tell `Row` from `row`.
    taken = {normalize_name(name) for name in own}
    for name in kept:
        if normalize_name(name) in taken:
            raise InputError(
                f"The column {quoted(name)} has the name of one that `predict` writes. Rename it "
                f"with --select, as in --select my_{name}=data.{name},prediction."
            )


def _selection(
    select: str, own: list[str], given: list[str], table: str
) -> dict[str, tuple[str, bool]]:
    """For each column to write: its source, and whether that is one of ours."""
    columns: dict[str, tuple[str, bool]] = {}
    for item in filter(None, map(str.strip, select.split(","))):
        name, _, source = (item, "", item) if item in own + given else item.partition("=")
        name, source = name.strip(), source.strip() or name.strip()
        if name in columns or not name:
            raise InputError(f"--select must name each column once; got {quoted(name)} again.")
        if source not in own + given and source.startswith("data."):
            columns[name] = (find_column(source.removeprefix("data."), given, table), False)
        else:
            found = source if source in own else find_column(source, own + given, table)
            columns[name] = (found, found in own)
    if not columns:
        raise InputError("--select needs at least one column.")
    return columns
