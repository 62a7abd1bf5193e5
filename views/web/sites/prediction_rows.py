"""The rows of a prediction run, as a list and as totals for each model."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ....agents.reasoners.gate import spread, votes
from ....graph.predict.quick import QUICK
from ....graph.trace.prediction_reader import PredictionReader
from ....store.base.arrays import Floats, Ints
from ....store.files.memo import signature
from ....tools.threshold import choose_classes, parse_threshold
from ...formatting import number, percent, words
from ..listing import CALLS, KEY, Cell, Filter, Heading, Line, Listing, options_of

_COPIED = ("id", "hard", "decided_by", "cause", "label")
_READ = ["row", *_COPIED, "values", "statistical", "pool", "model_weights", "llm"]
_KEPT = pl.Struct({"kept": pl.List(pl.Int64)})
_CHOICES = pl.Struct({"filter_models": _KEPT, "select_models": _KEPT})
_BY_LLM = pl.col("decided_by") == "llm"
_GATES = {True: Cell("hard", badge=""), False: Cell("easy", "dim"), None: Cell("")}
_TONES = {"llm": "accent", "fallback": "warn"}


@dataclass(frozen=True)
class _Part:
    lines: pl.DataFrame
    totals: dict[str, Floats]
    """Sums over its rows, one for each model."""


class PredictionRows(Listing[PredictionReader]):
    name, title, noun, template = "rows", "Rows", "row", "row.html"
    searched, search_hint = ("id",), "Row number or id"
    empty = "No row is finished yet."

    def __init__(self, reader: PredictionReader) -> None:
        super().__init__(reader)
        run = reader.run
        self._run, self._model = run, run.model
        self.paths = run.parts
        self.classifying = run.model.width > 1
        self._threshold = parse_threshold(run.folder.details.get("threshold"), run.model.target)

    def keys(self) -> pl.Series:
        return self._keys

    @cached_property
    def _keys(self) -> pl.Series:
        """From one column alone, so that a row opens before the list has been read."""
        rows = [
            self._run.memo.of_files(("rows", name), [path], partial(self._rows_in, path))
            for name, path in self.paths.items()
        ]
        return pl.Series(KEY, np.concatenate([np.arange(0), *rows]))

    def _rows_in(self, path: Path) -> Ints:
        return self._run.folder.read_frame(path, ["row"])["row"].to_numpy()

    @cached_property
    def _parts(self) -> list[_Part]:
        return [
            self._run.memo.get(
                ("part", name), (signature([path]), self._threshold), partial(self._read_part, path)
            )
            for name, path in self.paths.items()
        ]

    def _read_part(self, path: Path) -> _Part:
        part, models = self._run.folder.read_frame(path, _READ), len(self._model.members)
        pool = part["pool"].to_numpy().reshape(len(part), models, -1)
        statistical, weights = part["statistical"].to_numpy(), part["model_weights"].to_numpy()
        values = part["values"].to_numpy()
        decided, before, sure = values[:, 0], statistical[:, 0], values[:, 0]
        if self.classifying:
            decided, before = (choose_classes(x, self._threshold) for x in (values, statistical))
            sure = values[np.arange(len(part)), decided]
        lines = part.select(
            pl.col("row").alias(KEY),
            *_COPIED,
            pl.col("llm").str.extract_all("[0-9a-f]{32,}").alias(CALLS),
            decided=decided,
            statistical=before,
            probability=sure,
            gate=votes(pool).max(axis=1) if self.classifying else spread(pool[:, :, 0]),
        )
        gated = (pl.col("decided_by") != QUICK) & pl.col("hard").is_not_null()
        lines = lines.with_columns(pl.when(gated).then(pl.col("gate", "hard")))
        totals = {
            "weight": weights.sum(axis=0),
            "heaviest": (weights == weights.max(axis=1, keepdims=True)).sum(axis=0),
        }
        choices = part["llm"].drop_nulls().str.json_decode(_CHOICES)
        for step in ("filter_models", "select_models"):
            kept = choices.struct.field(step).struct.field("kept").drop_nulls()
            totals[step] = np.bincount(kept.explode().drop_nulls().to_numpy(), minlength=models)
            totals[f"{step}_rows"] = np.full(models, len(kept))
        return _Part(lines, totals)

    def read(self) -> pl.DataFrame:
        numbers = ("decided", "label", "statistical", "probability", "gate")
        schema = {KEY: int, "id": str, "hard": bool, "decided_by": str, "cause": str}
        nothing = pl.DataFrame(schema=schema | dict.fromkeys(numbers, float))
        lines = pl.concat([part.lines for part in self._parts] or [nothing])
        errors = [(pl.col(name) - pl.col("label")).abs() for name in ("decided", "statistical")]
        error, before = (error.sign() if self.classifying else error for error in errors)
        return lines.with_columns(error=error, gain=before - error)

    def model_totals(self) -> dict[str, Floats]:
        names = self._parts[0].totals if self._parts else ()
        return {name: np.sum([part.totals[name] for part in self._parts], axis=0) for name in names}

    @cached_property
    def labelled(self) -> bool:
        return self.frame["label"].count() > 0

    def facets(self) -> dict[str, dict[str, Filter]]:
        asked, labelled = bool(self._run.folder.identity.get("llm")), self.labelled
        overruled = _BY_LLM & (pl.col("decided") != pl.col("statistical"))
        show = {
            "hard": Filter("hard", pl.col("hard")),
            "fallback": Filter("fallback", pl.col("decided_by") == "fallback", asked),
            "overruled": Filter("overruled by the LLM", overruled, asked),
            "fixed": Filter("fixed", _BY_LLM & (pl.col("gain") > 0), asked and labelled),
            "broken": Filter("broken", _BY_LLM & (pl.col("gain") < 0), asked and labelled),
            "wrong": Filter("wrong", pl.col("error") > self._tolerance, labelled),
        }
        return {"show": show, "cause": options_of(self.frame["cause"])}

    @property
    def _tolerance(self) -> float:
        return 0.0 if self.classifying else self._model.strengths.tolerance

    def headings(self) -> list[Heading]:
        classes, labelled, id_column = self.classifying, self.labelled, self._model.id_column
        agreement = Heading("gate", "Models agreeing", spell=percent, numeric=True)
        outcome = "Result" if classes else "Error"
        headings = [
            Heading(KEY, "Row"),
            id_column and Heading("id", id_column),
            Heading("decided", "Prediction", "strong", self._label, numeric=not classes),
            classes and Heading("probability", "Probability", draw=_probability, numeric=True),
            labelled and Heading("label", "Label", spell=self._label, numeric=not classes),
            labelled and Heading("error", outcome, draw=self._result, numeric=not classes),
            agreement if classes else replace(agreement, title="Models’ spread", spell=number),
            Heading("hard", "Gate", draw=lambda line: _GATES[line["hard"]]),
            Heading("decided_by", "Decided by", draw=self._decider),
        ]
        return [heading for heading in headings if isinstance(heading, Heading)]

    def _decider(self, line: Line) -> Cell:
        decider = line["decided_by"]
        how = "LLM" if decider == "llm" else decider
        if decider == "llm" and self.classifying and line["decided"] != line["statistical"]:
            how = f"LLM, overruling {self._label(line['statistical'])}"
        elif line["cause"]:
            how = f"fallback: {words(line['cause'])}"
        return Cell(how, "dim", badge=_TONES.get(decider))

    def _label(self, value: float | None) -> str:
        if value is not None and self.classifying:
            return self._model.target.classes[int(value)]
        return number(value, self._tolerance)

    def _result(self, line: Line) -> Cell:
        if (error := line["error"]) is None:
            return Cell("")
        tone, mark = ("wrong", "✗") if error > self._tolerance else ("right", "✓")
        return Cell(f"{mark} {tone}" if self.classifying else f"{number(error)} {mark}", tone)

    def item(self, key: int) -> dict[str, Any]:
        return {"trace": self.reader.trace(key), "id_column": self._model.id_column}


def _probability(line: Line) -> Cell:
    return Cell(percent(line["probability"]), share=line["probability"])
