"""The feature values of a row and its neighbours, from the files that a run was made from.

A run holds none itself. They are shown only while those files still have the run's content.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ....graph.fit.model import FittedModel, load_model
from ....graph.predict.batches import BATCH_ROWS
from ....store.base.errors import InputError
from ....store.files.memo import Memo, signature
from ....store.runs.run_folder import RunFolder
from ....store.schema.schema import decode, encode
from ....store.tables.options import ReadOptions
from ....store.tables.raw import RawTable
from ....store.tables.source import TableSource, open_table
from ... import formatting

_OTHER = "(other)"


@dataclass(frozen=True)
class FeatureValues:
    folder: RunFolder
    memo: Memo

    def beside(self, record: dict[str, Any]) -> dict[str, Any]:
        """A line for each column: the row's value, and each neighbour's."""
        positions = np.array([place for place in record["neighbors"] if place >= 0], np.intp)
        number, place = divmod(record["row"], BATCH_ROWS)
        model, raw, gaps = None, None, []
        try:
            model = self._model()
        except InputError as error:
            gaps.append(f"The neighbours’ values cannot be shown: {error}")
        try:
            raw = self._batch(number)
        except InputError as error:
            gaps.append(f"This row’s values cannot be shown: {error}")
        own: dict[str, str] = {}
        nearby: dict[str, list[str]] = {}
        if model is not None:
            frame = decode(model.training.features.take(positions), model.card.features)
            nearby = {column.name: list(map(formatting.value, column)) for column in frame}
        if raw is not None:
            own = self._own_values(raw, place, model)
        shared = self.folder.identity.get("share", [])
        return {
            "gaps": gaps,
            "shared": shared,
            "sent": shared if record["hard"] else [],
            "own": raw is not None,
            "ranks": list(range(1, len(positions) + 1)) if nearby else [],
            "columns": [(name, own.get(name), nearby.get(name, [])) for name in nearby or own],
        }

    def _path(self, name: str) -> Path:
        if not self.folder.details.get(name):
            raise InputError(f"the {name} was given in memory, not as a path.")
        path = Path(self.folder.details[name])
        if not path.exists():
            raise InputError(f"{path.name} is no longer where it was.")
        return path

    def _model(self) -> FittedModel:
        path = self._path("model")
        model = self.memo.get("model", (path, signature([path])), lambda: load_model(path))
        if model.card.identity != self.folder.identity["model"]:
            raise InputError(f"{path.name} now holds another model.")
        return model

    def _batch(self, number: int) -> RawTable:
        path = self._path("data")
        version = path, signature([path])
        options = ReadOptions(**self.folder.details.get("reading", {}))

        def reopen() -> _Batches | None:
            source = open_table(path, options, lambda _: None)
            return (
                _Batches(source) if source.fingerprint() == self.folder.identity["data"] else None
            )

        if (batches := self.memo.get("data", version, reopen)) is None:
            raise InputError(f"{path.name} has changed since this run.")
        return self.memo.get("batch", (version, number), lambda: batches.at(number))

    def _own_values(self, batch: RawTable, place: int, model: FittedModel | None) -> dict[str, str]:
        """As the model read them, like the neighbours'; as written where that hides something."""
        written = {column.name: formatting.value(column[place]) for column in batch.frame}
        if model is None:
            return written
        schema = model.card.features
        names = schema.match(batch.frame.columns, batch.name, batch.named)
        first = int(batch.lines[0])
        read = self.memo.get("decoded", first, lambda: decode(encode(batch, schema), schema))
        return {
            name: written[names[name]] if value in (None, _OTHER) else formatting.value(value)
            for name, value in read.row(place, named=True).items()
            if name in names
        }


class _Batches:
    """Goes on from the last batch where it can, so that an export reads the file once."""

    def __init__(self, source: TableSource) -> None:
        self._source = source
        self._next, self._batches = 0, source.batches(BATCH_ROWS)

    def at(self, number: int) -> RawTable:
        if number < self._next:
            self._next, self._batches = 0, self._source.batches(BATCH_ROWS)
        for batch in self._batches:
            self._next += 1
            if self._next > number:
                return batch
        raise InputError(f"{self._source.name} has too few rows.")
