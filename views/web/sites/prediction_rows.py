"""The rows of a prediction run, as a list and as totals for each model."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ....graph.predict.decisions import COLUMNS
from ....graph.predict.stored_run import LABELS_FILE
from ....graph.trace.prediction_reader import PredictionReader
from ....store.base.arrays import Floats, Ints
from ....store.files.memo import signature
from ...formatting import number, percent, words
from ..listing import CALLS, KEY, Cell, Filter, Heading, Line, Listing, options_of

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
        run, labels = self._run, self._run.folder.path / LABELS_FILE
        return [
            run.memo.get(
                ("part", name),
                (signature([path, labels]), run.threshold),
                partial(self._read_part, path),
            )
            for name, path in self.paths.items()
        ]

    def _read_part(self, path: Path) -> _Part:
        part = self._run.folder.read_frame(path, ["model_weights", "llm"])
        weights, models = part["model_weights"].to_numpy(), len(self._model.members)
        calls = part["llm"].str.extract_all("[0-9a-f]{32,}").alias(CALLS)
        lines = self._run.decisions(path).rename({"row": KEY}).with_columns(calls)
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
        nothing = pl.DataFrame(schema=COLUMNS | {"weight": float}).rename({"row": KEY})
        return pl.concat([part.lines for part in self._parts] or [nothing])

    def model_totals(self) -> dict[str, Floats]:
        names = self._parts[0].totals if self._parts else ()
        return {name: np.sum([part.totals[name] for part in self._parts], axis=0) for name in names}

    @cached_property
    def labelled(self) -> bool:
        return self.frame["label"].count() > 0

    def facets(self) -> dict[str, dict[str, Filter]]:
        asked, labelled = bool(self._run.folder.identity.get("llm")), self.labelled
        show = {
            "hard": Filter("hard", pl.col("hard")),
            "fallback": Filter("fallback", pl.col("decided_by") == "fallback", asked),
            "overruled": Filter("overruled by the LLM", _BY_LLM & pl.col("overruled"), asked),
            "fixed": Filter("fixed", _BY_LLM & (pl.col("gain") > 0), asked and labelled),
            "broken": Filter("broken", _BY_LLM & (pl.col("gain") < 0), asked and labelled),
            "wrong": Filter("wrong", pl.col("wrong"), labelled),
        }
        return {"show": show, "cause": options_of(self.frame["cause"])}

    def headings(self) -> list[Heading]:
        classes, labelled, id_column = self.classifying, self.labelled, self._model.id_column
        agreement = Heading("gate", "Models agreeing", spell=percent, numeric=True)
        outcome = "Result" if classes else "Error"
        headings = [
            Heading(KEY, "Row"),
            id_column and Heading("id", id_column),
            Heading("written", "Prediction", "strong", self._label, numeric=not classes),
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
        if line["overruled"] and self.classifying:
            how += f", overruling {self._label(line['statistical'])}"
        elif line["cause"]:
            how = f"fallback: {words(line['cause'])}"
        return Cell(how, "dim", badge=_TONES.get(decider))

    def _label(self, value: float | None) -> str:
        if value is not None and self.classifying:
            return self._model.target.classes[int(value)]
        return number(value, self._model.strengths.tolerance)

    def _result(self, line: Line) -> Cell:
        if (error := line["error"]) is None:
            return Cell("")
        tone, mark = ("wrong", "✗") if line["wrong"] else ("right", "✓")
        return Cell(f"{mark} {tone}" if self.classifying else f"{number(error)} {mark}", tone)

    def item(self, key: int) -> dict[str, Any]:
        return {"trace": self.reader.trace(key), "id_column": self._model.id_column}


def _probability(line: Line) -> Cell:
    return Cell(percent(line["probability"]), share=line["probability"])
