"""What all the networks do alike: train, predict, and go to and from safetensors."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import ClassVar, Self

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.nn import functional

from ....store.base.arrays import Floats, Weights
from ..inputs import Inputs
from ..model import Fold, Params
from .batch import TensorBatch
from .design import LARGEST_LOG, Scaling, Shape, design_metadata, read_design
from .layers import replace_dropout
from .optimizer import Optimizer

PREDICTION_ROWS = 512
SMALL_TABLE = 10_000
WARM_UP = 0.05

_GENERATOR = threading.RLock()
_COUNTING = threading.Lock()
_found_threads: list[int] = []


class Network(nn.Module):
    """`forward` gives [rows, outputs] logits or numbers; an ensemble, [rows, members, outputs]."""

    scaling: ClassVar[Scaling] = "ranked"
    looks_up_rows: ClassVar[bool] = False
    """Whether it predicts from other rows' labels, so that no row may be in a batch twice."""

    def __init__(self, shape: Shape, params: Params) -> None:
        super().__init__()
        self.shape, self.params = shape, dict(params)

    def begin(self, train: TensorBatch, fold: Fold) -> None:
        """Look at the training rows before the first step."""

    def settle(self, train: TensorBatch, y: Tensor) -> None:
        """Get ready to predict with the present weights."""

    def loss(self, batch: TensorBatch, y: Tensor) -> Tensor:
        return self.criterion(self(batch), y)

    def criterion(self, outputs: Tensor, y: Tensor) -> Tensor:
        if outputs.ndim == 3:
            outputs, y = outputs.flatten(0, 1), y.repeat_interleave(outputs.shape[1])
        if self.shape.n_classes:
            return functional.cross_entropy(outputs, y)
        if self.shape.counts:
            return functional.poisson_nll_loss(outputs[:, 0].clamp(max=LARGEST_LOG), y)
        return functional.mse_loss(outputs[:, 0], y)

    @classmethod
    def fit(cls, fold: Fold, params: Params) -> Self:
        device = _best_device()
        with _one_thread(), _own_random_state(device), torch.enable_grad():
            torch.default_generator.manual_seed(fold.seed)
            if device.type == "cuda":
                torch.cuda.manual_seed(fold.seed)
            shape = Shape.of(fold.train, fold.n_classes, fold.counts and not cls.looks_up_rows)
            network = cls(shape, params).to(device)
            replace_dropout(network)
            network._learn(fold, device)
        return network

    def _learn(self, fold: Fold, device: torch.device) -> None:
        """Train on a cosine schedule, and keep the weights that validate best."""
        train, valid = (
            TensorBatch.of(rows, self.scaling, device) for rows in (fold.train, fold.valid)
        )
        y, valid_y = (torch.tensor(labels, device=device) for labels in (fold.y, fold.valid_y))
        size, steps = _plan(train.rows, self.params)
        self.begin(train, fold)
        optimizer, batches = Optimizer(self, self.params), _batches(train.rows, size, device)
        if fold.weights is not None:
            batches = _weighted_batches(
                torch.tensor(fold.weights), size, self.looks_up_rows, device
            )
        checks = min(self.params["checks"], steps)
        best, least, step, progress, stale, checked = None, math.inf, 0, 0.0, 0, 0
        started = time.monotonic()
        while progress < 1 and stale < self.params["patience"]:
            self.train()
            while progress * checks < checked + 1:
                rows, step = next(batches), step + 1
                pace = min(step / (WARM_UP * steps), (1 + math.cos(math.pi * progress)) / 2)
                optimizer.step(self.loss(train.take(rows), y[rows]), pace)
                # Short of time, the schedule follows the clock, and so still ends at a low rate.
                spent = (time.monotonic() - started) / max(fold.deadline - started, 1e-9)
                progress = min(max(step / steps, 1.25 * spent - 0.25), 1.0)
            checked = int(progress * checks)
            self.eval()
            with torch.no_grad():
                self.settle(train, y)
                error = self._error(self._outputs(valid), valid_y, fold.valid_weights)
            fold.curve.append(error)
            stale += 1
            if error < least:
                best, least, stale = {k: v.clone() for k, v in self.state_dict().items()}, error, 0
                self._best_progress = progress
        if best is None:
            raise ValueError("training diverged")
        self.load_state_dict(best)

    def _error(self, predicted: Tensor, y: Tensor, weights: Weights) -> float:
        # Squared error for classes too: log loss stops at the first few confident mistakes.
        truth = functional.one_hot(y, self.shape.n_classes) if self.shape.n_classes else y[:, None]
        return float(
            np.average((predicted - truth).square().mean(1).cpu().numpy(), weights=weights)
        )

    def choices(self) -> dict[str, float]:
        # A whole schedule ends at a low rate, so it needs more steps than a cut one took.
        share = min(1.5 * self._best_progress, 1.0)
        return {name: self.params[name] * share for name in ("steps", "epochs")} | {"checks": 1}

    def _outputs(self, batch: TensorBatch) -> Tensor:
        parts = []
        for start in range(0, batch.rows, PREDICTION_ROWS):
            outputs = self(batch.take(slice(start, start + PREDICTION_ROWS)))
            outputs = outputs.softmax(-1) if self.shape.n_classes else outputs
            outputs = outputs.clamp(max=LARGEST_LOG).exp() if self.shape.counts else outputs
            parts.append(outputs.mean(1) if outputs.ndim == 3 else outputs)
        return torch.cat(parts)

    def predict(self, inputs: Inputs) -> Floats:
        device = next(self.parameters()).device
        with _one_thread(), torch.inference_mode():
            return np.asarray(
                self._outputs(TensorBatch.of(inputs, self.scaling, device)).cpu().numpy()
            )

    def to_bytes(self) -> bytes:
        tensors = {
            name: value.cpu().contiguous().clone() for name, value in self.state_dict().items()
        }
        return save(tensors, design_metadata(self.shape, self.params))

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        tensors, device = load(stored), _best_device()
        with _one_thread(), _own_random_state(device):
            network = cls(*read_design(stored))
            network.load_state_dict(tensors)
        try:
            return network.to(device).eval()
        except torch.OutOfMemoryError:
            return network.cpu().eval()


def _plan(rows: int, params: Params) -> tuple[int, int]:
    """The batch size and the steps. Their product grows more slowly than a large table does."""
    growth = max(1.0, rows / SMALL_TABLE) ** 0.35
    size = min(int(params["batch"] * growth), rows)
    return size, max(min(int(params["epochs"] * rows // size), int(params["steps"] * growth)), 1)


def _batches(rows: int, size: int, device: torch.device) -> Iterator[Tensor]:
    while True:
        yield from torch.randperm(rows)[: rows - rows % size].to(device).split(size)


def _weighted_batches(
    weights: Tensor, size: int, distinct: bool, device: torch.device
) -> Iterator[Tensor]:
    count = len(weights) // size * size
    if distinct:  # A draw of most rows, each once, would not show their weights.
        count = min(size, max(int(weights.sum().square() / weights.square().sum() / 2), 2))
    while True:
        yield from torch.multinomial(weights, count, not distinct).to(device).split(size)


def _best_device() -> torch.device:
    """A GPU, if one can compute: a driver may list one that is full, taken or too old."""
    if torch.cuda.is_available():
        with suppress(RuntimeError, AssertionError):  # The second comes from a build without CUDA.
            torch.ones(1, device="cuda").add(1).item()
            return torch.device("cuda")
    return torch.device("cpu")


@contextmanager
def _own_random_state(device: torch.device) -> Iterator[None]:
    """Layers draw from PyTorch's global generator: borrow it, one thread at a time."""
    with _GENERATOR, torch.random.fork_rng([device] if device.type == "cuda" else []):
        yield


@contextmanager
def _one_thread() -> Iterator[None]:
    # The count is each thread's own, but a new thread starts from the last one set. So all put
    # back what the first to come found.
    with _COUNTING:
        _found_threads.append(_found_threads[0] if _found_threads else torch.get_num_threads())
        torch.set_num_threads(1)
    try:
        yield
    finally:
        with _COUNTING:
            torch.set_num_threads(_found_threads.pop())
