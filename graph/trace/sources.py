"""The model and the data that a prediction run was made from. A run holds no feature itself.

They are used only while they still have the content that the run saw.
"""

from dataclasses import dataclass
from pathlib import Path

from ...store.base.errors import InputError
from ...store.files.memo import Memo, signature
from ...store.runs.run_folder import RunFolder
from ...store.tables.options import ReadOptions
from ...store.tables.raw import RawTable
from ...store.tables.source import TableSource, open_table
from ..fit.model import FittedModel, load_model
from ..predict.batches import BATCH_ROWS

_IN_MEMORY = "in memory"


@dataclass(frozen=True)
class Sources:
    """Each method raises InputError with the end of a sentence, saying what is gone."""

    folder: RunFolder
    memo: Memo

    def hold(self, model: FittedModel, data: TableSource) -> None:
        """Give every reader with this memo what a Python caller has at hand."""
        self._held.update(model=model, data=_Batches(data))

    def model(self) -> FittedModel:
        if isinstance(held := self._held.get("model"), FittedModel):
            return held
        path = self._path("model")
        model = self.memo.get("model", (path, signature([path])), lambda: load_model(path))
        if model.card.identity != self.folder.identity["model"]:
            raise InputError(f"{path.name} now holds another model.")
        return model

    def data(self) -> TableSource:
        return self._batches().source

    def batch(self, number: int) -> RawTable:
        batches = self._batches()
        return self.memo.get("batch", (batches, number), lambda: batches.at(number))

    @property
    def _held(self) -> dict[str, object]:
        return self.memo.get(_IN_MEMORY, None, dict[str, object])

    def _batches(self) -> "_Batches":
        if isinstance(held := self._held.get("data"), _Batches):
            return held
        path = self._path("data")
        options = ReadOptions(**self.folder.details.get("reading", {}))

        def reopen() -> _Batches | None:
            source = open_table(path, options, lambda _: None)
            same = source.fingerprint() == self.folder.identity["data"]
            return _Batches(source) if same else None

        if (batches := self.memo.get("data", (path, signature([path])), reopen)) is None:
            raise InputError(f"{path.name} has changed since this run.")
        return batches

    def _path(self, name: str) -> Path:
        if not self.folder.details.get(name):
            raise InputError(f"the {name} was given in memory, not as a path.")
        path = Path(self.folder.details[name])
        if not path.exists():
            raise InputError(f"{path.name} is no longer where it was.")
        return path


class _Batches:
    """Goes on from the last batch where it can, so that an export reads the file once."""

    def __init__(self, source: TableSource) -> None:
        self.source = source
        self._next, self._batches = 0, source.batches(BATCH_ROWS)

    def at(self, number: int) -> RawTable:
        if number < self._next:
            self._next, self._batches = 0, self.source.batches(BATCH_ROWS)
        for batch in self._batches:
            self._next += 1
            if self._next > number:
                return batch
        raise InputError(f"{self.source.name} has too few rows.")
