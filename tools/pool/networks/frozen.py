"""Stored networks that predict without PyTorch, whose import takes longer than most runs.

Each class repeats the forward pass of its namesake, from the same file. Rows lie along the last
axis, so that every operation runs along many rows however narrow a layer is.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from safetensors.numpy import load

from ....store.base.arrays import Floats, Ints
from ..inputs import Inputs
from .design import LARGEST_LOG, LEAST_VOTE, SOFTENING, Scaling, Shape, read_design
from .kernels import UNROLL, affine, attention_scores, attention_sums, layer_norm, soft_vote

_ROWS = 256
# ModernNCA's distances of so many rows stay in the processor's cache.
_VOTERS = 16
_EPSILON = 1e-5
# The kernels check no index.
_MISFIT = "a layer does not fit the one before it"


class Frozen:
    scaling: ClassVar[Scaling] = "ranked"

    def __init__(self, shape: Shape, params: Mapping[str, Any], tensors: dict[str, Floats]) -> None:
        self.shape, self.params, self.tensors = shape, params, tensors
        self._layers: dict[str, _Affine] = {}

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        network = cls(*read_design(stored), load(stored))
        shape = network.shape
        # One row through every layer, so that a file with a part missing is refused at once.
        numbers, flags = (np.zeros((size, 1), np.float32) for size in (shape.numbers, shape.flags))
        network.forward(network.encode(numbers, flags, np.zeros((len(shape.levels), 1), int)))
        return network

    def predict(self, inputs: Inputs) -> Floats:
        parts: tuple[Any, ...] = getattr(inputs, self.scaling), inputs.flags, inputs.many_levels
        outputs = np.empty((self.shape.outputs, len(inputs)), np.float32)
        for start in range(0, len(inputs), _ROWS):
            rows = slice(start, start + _ROWS)
            outputs[:, rows] = self.forward(self.encode(*(part[rows].T for part in parts)))
        if self.shape.n_classes:
            return _softmax(outputs).T
        return np.exp(np.minimum(outputs, LARGEST_LOG)).T if self.shape.counts else outputs.T

    def forward(self, x: Floats) -> Floats:
        raise NotImplementedError

    def encode(self, numbers: Floats, flags: Floats, codes: Ints) -> Floats:
        own, numbers = self._encoder, np.ascontiguousarray(numbers)
        if "hold.low" in own:
            numbers = numbers.clip(own["hold.low"][:, None], own["hold.high"][:, None])
        if "numbers.mix" in own:
            x = numbers[:, None]
            waves = np.cos(
                math.tau * own["numbers.phase"] + math.tau * own["numbers.frequency"] * x
            )
            numbers = np.concatenate([x, own["numbers.mix"] @ waves], 1).reshape(-1, x.shape[2])
        levels = [own[f"levels.{index}"][column].T for index, column in enumerate(codes)]
        return np.concatenate([numbers, flags, *levels])

    @cached_property
    def _encoder(self) -> dict[str, Floats]:
        return {name.partition("encoder.")[2]: each for name, each in self.tensors.items()}

    def linear(self, name: str, x: Floats) -> Floats:
        if name not in self._layers:
            self._layers[name] = _Affine(*self.weight_and_bias(name))
        return self._layers[name](x)

    def weight_and_bias(self, name: str) -> tuple[Floats, Floats]:
        return self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"]


class MLP(Frozen):
    def forward(self, x: Floats) -> Floats:
        for block in range(self.params["blocks"]):
            x = _relu(self.linear(f"body.blocks.{block}.linear", x))
        return self.linear("body.output", x)


class ResNet(Frozen):
    scaling = "clipped"

    def forward(self, x: Floats) -> Floats:
        x = self.linear("body.input_projection", x)
        for name in (f"body.blocks.{block}" for block in range(self.params["blocks"])):
            hidden = _relu(self.linear(f"{name}.linear1", self._normalized(name, x)))
            x += self.linear(f"{name}.linear2", hidden)
        return self.linear("body.output.linear", _relu(self._normalized("body.output", x)))

    def _normalized(self, name: str, x: Floats) -> Floats:
        weight, bias, mean, variance = (
            self.tensors[f"{name}.normalization.{part}"][:, None]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        factor = weight / np.sqrt(variance + _EPSILON)
        return np.asarray(x * factor + (bias - mean * factor))


class RealMLP(Frozen):
    scaling = "clipped"

    def forward(self, x: Floats) -> Floats:
        x = x * self.tensors["body.0.factor"][:, None]
        *hidden, last = (f"body.{1 + 3 * block}" for block in range(self.params["blocks"] + 1))
        for name in hidden:
            x = _silu(self.linear(name, x))
        return self.linear(last, x)


class _Attending(Frozen):
    def tokens(self, x: Floats) -> Floats:
        """[width, tokens, rows]"""
        if "tokens.embed.weight" in self.tensors:
            weight, bias = self.weight_and_bias("tokens.embed")
            return np.asarray(weight.T[:, :, None] * x + bias.T[:, :, None])
        mixed = self.linear("tokens.embed.0", x)
        return mixed.reshape(-1, self.params["width"], x.shape[1]).swapaxes(0, 1)

    def attend(self, query: Floats, key: Floats, value: Floats) -> Floats:
        if not len(query) == len(key) == len(value):
            raise ValueError(_MISFIT)
        q, k, v = (x.reshape(self.params["heads"], -1, *x.shape[1:]) for x in (query, key, value))
        weights = _softmax(attention_scores(q, k) * k.shape[1] ** -0.5)
        return attention_sums(weights, v).reshape(query.shape)


class FTTransformer(_Attending):
    def forward(self, x: Floats) -> Floats:
        summary = np.broadcast_to(self.tensors["summary"].T, (self.params["width"], 1, x.shape[1]))
        x = np.concatenate([summary, self.tokens(x)], axis=1)
        for block in range(self.params["blocks"]):
            name = f"backbone.blocks.{block}"
            seen = self._normalized(f"{name}.attention_normalization", x) if block else x
            # Only the summary's token is read after the last block.
            asking = slice(1 if block == self.params["blocks"] - 1 else None)
            attended = self.attend(
                self.linear(f"{name}.attention.W_q", seen[:, asking]),
                self.linear(f"{name}.attention.W_k", seen),
                self.linear(f"{name}.attention.W_v", seen),
            )
            if self.params["heads"] > 1:
                attended = self.linear(f"{name}.attention.W_out", attended)
            x = x[:, asking] + attended
            both = self.linear(
                f"{name}.ffn.linear1", self._normalized(f"{name}.ffn_normalization", x)
            )
            half = len(both) // 2
            x += self.linear(f"{name}.ffn.linear2", both[:half] * _relu(both[half:]))
        x = _relu(self._normalized("backbone.output.normalization", x))
        return self.linear("backbone.output.linear", x[:, 0])

    def _normalized(self, name: str, x: Floats) -> Floats:
        weight, bias = (each.reshape(len(x)) for each in self.weight_and_bias(name))
        flat = np.ascontiguousarray(x).reshape(len(x), -1)
        return layer_norm(flat, weight, bias, _EPSILON).reshape(x.shape)


class AutoInt(_Attending):
    scaling = "clipped"

    def forward(self, x: Floats) -> Floats:
        x = self.tokens(x)
        for block in range(self.params["blocks"]):
            query, key, value, residual = self.linear(f"layers.{block}", x).reshape(4, *x.shape)
            x = _relu(self.attend(query, key, value) + residual)
        return self.linear("head", x.swapaxes(0, 1).reshape(-1, x.shape[2]))


class ModernNCA(Frozen):
    scaling = "clipped"

    def forward(self, x: Floats) -> Floats:
        center, kept, labels = self._kept_rows
        x = x * self.tensors["scale.factor"][:, None]
        block = self.linear("block.3", _silu(self.linear("block.0", x)))
        keys = (2 * (self.linear("linear", x) + block)).T - center
        # The squared distance to a kept row is an affine function of it and its squared length.
        distances = _Affine(
            np.column_stack([-2 * keys, np.ones(len(keys), np.float32)]),
            np.square(keys).sum(axis=1) + SOFTENING,
        )
        votes = np.empty((len(keys), len(labels)), np.float32)
        for rows in (slice(start, start + _VOTERS) for start in range(0, len(keys), _VOTERS)):
            soft_vote(distances(kept, rows)[: len(votes[rows])], labels, votes[rows])
        return np.log(votes.T + LEAST_VOTE) if self.shape.n_classes else votes.T

    @cached_property
    def _kept_rows(self) -> tuple[Floats, Floats, Floats]:
        """Their centre; their keys about it, with the squared lengths; and their labels."""
        center = self.tensors["keys"].mean(axis=0)
        keys, labels = (self.tensors["keys"] - center).T, self.tensors["labels"].T
        if keys.shape[1] != labels.shape[1]:
            raise ValueError("the kept rows do not match their labels")
        kept = np.vstack([keys, np.square(keys).sum(axis=0)])
        return center, np.ascontiguousarray(kept), np.ascontiguousarray(labels)


class _Affine:
    """A layer over the first axis, padded with zeros to the sizes that the kernel takes."""

    def __init__(self, weight: Floats, bias: Floats) -> None:
        self.outputs, self.inputs = weight.shape
        self.weight = np.zeros([size + -size % UNROLL for size in weight.shape], np.float32)
        self.bias = np.zeros(len(self.weight), np.float32)
        self.weight[: self.outputs, : self.inputs], self.bias[: self.outputs] = weight, bias

    def __call__(self, x: Floats, outputs: slice = slice(None)) -> Floats:
        if len(x) != self.inputs:
            raise ValueError(_MISFIT)
        weight = self.weight[outputs]
        out = np.empty((len(weight), *x.shape[1:]), np.float32)
        flat = np.ascontiguousarray(x, np.float32).reshape(len(x), -1)
        affine(weight, self.bias[outputs], flat, out.reshape(len(out), -1))
        return out[: self.outputs]


def _relu(x: Floats) -> Floats:
    return np.maximum(x, 0, out=x)


def _silu(x: Floats) -> Floats:
    x *= 0.5
    x += x * np.tanh(x)
    return x


def _softmax(x: Floats) -> Floats:
    """Over the first axis."""
    x = np.exp(x - x.max(axis=0))
    x /= x.sum(axis=0)
    return np.asarray(x)
