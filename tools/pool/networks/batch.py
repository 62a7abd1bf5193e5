"""Rows as tensors."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..inputs import ONE_HOT_LEVELS, Inputs

Scaling = Literal["clipped", "ranked"]


class TensorBatch(NamedTuple):
    numbers: Tensor
    flags: Tensor
    """Gaps in the numbers, and each category's commonest levels."""
    codes: Tensor
    """The categories with more levels than `flags` shows."""

    @staticmethod
    def of(inputs: Inputs, scaling: Scaling, device: torch.device) -> "TensorBatch":
        codes = inputs.codes[:, inputs.preparation.levels > ONE_HOT_LEVELS].astype(np.int64)
        arrays = getattr(inputs, scaling), inputs.flags, codes
        return TensorBatch(*(torch.from_numpy(np.ascontiguousarray(a)).to(device) for a in arrays))

    def take(self, rows: Tensor | slice) -> "TensorBatch":
        return TensorBatch(self.numbers[rows], self.flags[rows], self.codes[rows])

    @property
    def rows(self) -> int:
        return len(self.numbers)


@dataclass(frozen=True)
class Shape:
    """The sizes that a table gives a network."""

    numbers: int
    flags: int
    levels: list[int]
    """For each column of `Batch.codes`."""
    n_classes: int
    rows: int
    counts: bool = False
    """Whether the output is the logarithm of a Poisson mean."""

    @staticmethod
    def of(inputs: Inputs, n_classes: int, counts: bool = False) -> "Shape":
        levels = inputs.preparation.levels
        many = levels[levels > ONE_HOT_LEVELS].tolist()
        numbers, flags = inputs.scaled.shape[1], inputs.flags.shape[1]
        return Shape(numbers, flags, many, n_classes, len(inputs), counts)

    @property
    def outputs(self) -> int:
        return max(self.n_classes, 1)
