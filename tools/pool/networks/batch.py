"""Rows as tensors."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..inputs import Inputs
from .design import Scaling


class TensorBatch(NamedTuple):
    numbers: Tensor
    flags: Tensor
    """Gaps in the numbers, and each category's commonest levels."""
    codes: Tensor

    @staticmethod
    def of(inputs: Inputs, scaling: Scaling, device: torch.device) -> "TensorBatch":
        arrays = getattr(inputs, scaling), inputs.flags, inputs.many_levels.astype(np.int64)
        return TensorBatch(*(torch.from_numpy(np.ascontiguousarray(a)).to(device) for a in arrays))

    def take(self, rows: Tensor | slice) -> "TensorBatch":
        return TensorBatch(self.numbers[rows], self.flags[rows], self.codes[rows])

    @property
    def rows(self) -> int:
        return len(self.numbers)
