"""One model of one fold, as the pool keeps it."""

import threading
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...store.base.arrays import Floats
from ...store.base.errors import InputError, describe
from .inputs import Inputs
from .model import Explainable
from .registry import KINDS, model_class
from .threads import one_thread
from .trees.forest import Forest

_LOADING = threading.RLock()


@dataclass
class FoldModel:
    """A built-in model is kept as its file's bytes, and its library loads on first use."""

    kind: str
    classes: list[int]
    """The classes that its training rows had; empty for regression."""
    stored: bytes | None
    """None for a user's estimator, which has no format of its own."""
    loaded: Any = field(default=None, repr=False)
    forest: Forest | None = field(default=None, repr=False)
    """Boosted trees in compiled form, which predict without their library."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) if self.stored is None else vars(self) | {"loaded": None}

    @property
    def model(self) -> Any:
        with _LOADING:
            if self.loaded is None:
                self.loaded = self._load()
        return self.loaded

    def _load(self) -> Any:
        reader = model_class(self.kind, stored=True)
        try:
            with self._one_thread():
                return reader.from_bytes(self.stored)
        except Exception as error:
            raise InputError(
                f"The stored {self.kind} model is damaged ({describe(error)}). "
                "Copy the model folder again, or fit it anew."
            ) from error

    def _one_thread(self) -> AbstractContextManager[None]:
        """Our own arithmetic starts no thread, and finding the libraries that may takes long."""
        return nullcontext() if KINDS[self.kind].suffix == "safetensors" else one_thread(self.kind)

    def predict(self, inputs: Inputs, n_classes: int) -> Floats:
        """Probabilities of all the task's classes, or standardised numbers."""
        if self.forest is not None:
            return self.widen(self.forest.predict(inputs.table), n_classes)
        model = self.model
        with self._one_thread():
            return self.widen(model.predict(inputs), n_classes)

    def work(self, rows: int) -> float:
        """The rough time for one prediction, after training on so many rows."""
        return KINDS[self.kind].work_after(rows) if self.forest is None else self.forest.work

    @property
    def explains(self) -> bool:
        return issubclass(model_class(self.kind, stored=True), Explainable)

    def contributions(self, inputs: Inputs, n_classes: int) -> Floats | None:
        if not self.explains:
            return None
        values = self.model.contributions(inputs)
        if len(self.classes) == 2:
            values = np.concatenate([-values, values], axis=2)
        return self.widen(values, n_classes)

    def widen(self, values: Floats, n_classes: int) -> Floats:
        if len(self.classes) == n_classes:
            return values
        wide = np.zeros((*values.shape[:-1], n_classes), values.dtype)
        wide[..., self.classes] = values
        return wide
