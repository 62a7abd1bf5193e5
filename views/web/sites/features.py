"""The feature values of a row and its neighbours, from the files that a run was made from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ....graph.fit.model import FittedModel
from ....graph.predict.batches import BATCH_ROWS
from ....graph.trace.sources import Sources
from ....store.base.errors import InputError
from ....store.files.memo import Memo
from ....store.runs.run_folder import RunFolder
from ....store.schema.schema import decode, encode
from ....store.tables.raw import RawTable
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
        sources, model, raw, gaps = Sources(self.folder, self.memo), None, None, []
        try:
            model = sources.model()
        except InputError as error:
            gaps.append(f"The neighbours’ values cannot be shown: {error}")
        try:
            raw = sources.batch(number)
        except InputError as error:
            gaps.append(f"This row’s values cannot be shown: {error}")
        own: dict[str, str] = {}
        nearby: dict[str, list[str]] = {}
        if model is not None and (len(positions) or raw is not None):
            frame = decode(model.training.features.take(positions), model.card.features)
            nearby = {column.name: list(map(formatting.value, column)) for column in frame}
        if raw is not None:
            own = self._own_values(raw, place, model)
        shared = self.folder.identity.get("share", [])
        return {
            "gaps": gaps,
            "shared": shared,
            "sent": shared if record["llm"] else [],
            "own": raw is not None,
            "ranks": list(range(1, len(positions) + 1)) if nearby else [],
            "columns": [(name, own.get(name), nearby.get(name, [])) for name in nearby or own],
        }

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
