"""The layers that several networks share."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..model import Params
from .batch import TensorBatch
from .design import Shape

# Stored networks are rebuilt with these sizes: a change needs a new pool format.
LEVEL_WIDTH = 8
FREQUENCIES = 8
MOST_EMBEDDED = 100


class Dropout(nn.Module):
    """Dropout whose mask is a window at a random place on one long mask.

    On a CPU, drawing a fresh mask takes as long as the matrix product before it.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self._mask = torch.empty(0)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return x
        size = x.numel()
        if len(self._mask) < 2 * size:
            self._mask = (torch.rand(3 * size, device=x.device) >= self.rate) / (1 - self.rate)
        start = int(torch.randint(len(self._mask) - size, ()))
        return x * self._mask[start : start + size].view(x.shape)


def replace_dropout(module: nn.Module) -> None:
    """Put `Dropout` in the place of PyTorch's throughout a module."""
    for name, child in module.named_children():
        if isinstance(child, nn.Dropout):
            setattr(module, name, Dropout(child.p))
        else:
            replace_dropout(child)


class Periodic(nn.Module):
    """Each number, beside learned mixtures of waves of it (RealMLP's PBLD embedding)."""

    def __init__(self, count: int, width: int, frequency: float) -> None:
        super().__init__()
        self.frequency = nn.Parameter(torch.randn(count, FREQUENCIES, 1) * frequency)
        self.phase = nn.Parameter(torch.rand(count, FREQUENCIES, 1))
        self.mix = nn.Parameter(
            (2 * torch.rand(count, width - 1, FREQUENCIES) - 1) / FREQUENCIES**0.5
        )

    def forward(self, numbers: Tensor) -> Tensor:
        # Rows last, so that every operation runs along the one long axis.
        x = numbers.T.contiguous()[:, None]
        waves = torch.addcmul(math.tau * self.phase, math.tau * self.frequency, x).cos()
        return torch.cat([x, self.mix @ waves], dim=1).flatten(0, 1).T


class Hold(nn.Module):
    """Keeps some numbers within the range that training saw, as a tree does by itself.

    Every new row lies beyond that range in a column that grows with time, and there a network's
    output is arbitrary.
    """

    low: Tensor
    high: Tensor

    def __init__(self, count: int, columns: Sequence[int]) -> None:
        super().__init__()
        high = torch.full((count,), math.inf)
        high[list(columns)] = -math.inf
        self.register_buffer("low", -high)
        self.register_buffer("high", high)

    def forward(self, numbers: Tensor) -> Tensor:
        if self.training:
            self.low = self.low.minimum(numbers.amin(0))
            self.high = self.high.maximum(numbers.amax(0))
        return numbers.clamp(self.low, self.high)


class Encoder(nn.Module):
    """A row as one vector: its numbers, embedded if `embedding` is above 1, flags and levels."""

    def __init__(self, shape: Shape, params: Params) -> None:
        super().__init__()
        each = params.get("embedding", 1) if 0 < shape.numbers <= MOST_EMBEDDED else 1
        self.numbers = Periodic(shape.numbers, each, params["frequency"]) if each > 1 else None
        self.hold = Hold(shape.numbers, params["trends"]) if params.get("trends") else None
        # From zero, so that a level which training never saw adds nothing.
        self.levels = nn.ParameterList(torch.zeros(n + 1, LEVEL_WIDTH) for n in shape.levels)
        self.chunks = [each] * shape.numbers + [1] * shape.flags + [LEVEL_WIDTH] * len(shape.levels)
        self.width = sum(self.chunks)

    def forward(self, batch: TensorBatch) -> Tensor:
        numbers = batch.numbers if self.hold is None else self.hold(batch.numbers)
        numbers = numbers if self.numbers is None else self.numbers(numbers)
        levels = [table[batch.codes[:, index]] for index, table in enumerate(self.levels)]
        return torch.cat([numbers, batch.flags, *levels], dim=1)


class Scale(nn.Module):
    """A learned factor for each input, which selects features softly."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.factor = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.factor
