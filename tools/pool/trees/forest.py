"""Boosted trees, compiled into comparisons that the processor makes for many rows at once.

A row keeps one bit for each leaf of a tree. Every split that sends it right clears the leaves on
the split's left, and the lowest bit that is left is its leaf (Lucchese and others, 2016). No
branch depends on the data, and no boosting library is needed to predict.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from safetensors.numpy import load, save
from scipy.special import expit, softmax

from ....store.base.arrays import Floats, Ints
from ....store.base.compiling import compiled

MOST_LEAVES = 32
Link = Literal["identity", "logistic", "softmax", "exp"]
LINKS: tuple[Link, ...] = ("identity", "logistic", "softmax", "exp")

_BLOCK = 256
# Multiplied by a single bit, it has five top bits that differ for each of the 32.
_DE_BRUIJN = 0x077CB531


@dataclass(frozen=True)
class Split:
    feature: int
    left: "Split | float"
    right: "Split | float"
    missing_left: bool
    threshold: float = 0.0
    """Numbers up to this go left."""
    levels_right: Sequence[bool] | None = None
    """For a category, whether each level goes right. Later levels count as missing."""


Tree = Split | float


@dataclass(frozen=True)
class Forest:
    ends: Ints
    """Where each tree's splits end."""
    outputs: Ints
    """The output that each tree adds to."""
    leaves: Floats
    """[trees, MOST_LEAVES]"""
    column: Ints
    """Twice the feature, and one more where a missing value goes right."""
    threshold: Floats
    mask: Ints
    """The leaves that stay possible after going right."""
    levels: Ints
    """[splits, 2]: the start and the length of a category's part of `goes_right`."""
    goes_right: Ints
    base: Floats
    link: Ints

    @classmethod
    def of(cls, trees: Iterable[tuple[int, Tree]], base: Floats, link: Link) -> Self | None:
        """From (output, tree) pairs. None if a tree has too many leaves."""
        splits: list[tuple[int, float, int, int, int]] = []
        goes_right: list[bool] = []

        def add(node: Tree, values: list[float]) -> None:
            if not isinstance(node, Split):
                values.append(node)
                return
            first = len(values)
            add(node.left, values)
            mask = ~((1 << len(values)) - (1 << first)) % 2**32
            start = len(goes_right)
            if node.levels_right is not None:
                goes_right.extend([*node.levels_right, not node.missing_left])
            column = 2 * node.feature + (not node.missing_left)
            splits.append((column, node.threshold, mask, start, len(goes_right) - start))
            add(node.right, values)

        ends, outputs, leaves = [], [], []
        places = [(_DE_BRUIJN << bit) % 2**32 >> 27 for bit in range(MOST_LEAVES)]
        for output, tree in trees:
            values: list[float] = []
            add(tree, values)
            if len(values) > MOST_LEAVES:
                return None
            leaves.append(np.zeros(MOST_LEAVES, np.float32))
            leaves[-1][places[: len(values)]] = values
            ends.append(len(splits))
            outputs.append(output)
        table = np.array(splits, np.float64).reshape(-1, 5)
        return cls(
            np.array(ends, np.int32),
            np.array(outputs, np.int32),
            np.array(leaves, np.float32).reshape(-1, MOST_LEAVES),
            table[:, 0].astype(np.int32),
            _rounded_down(table[:, 1]),
            table[:, 2].astype(np.uint32),
            table[:, 3:].astype(np.int32),
            np.array(goes_right, np.uint8),
            np.array(base, np.float64),
            np.array([LINKS.index(link)], np.int32),
        )

    def margins(self, table: Floats) -> Floats:
        """[rows, outputs] sums of the trees, from float32 [rows, features] with NaN for missing."""
        if self.column.max(initial=-1) >= 2 * table.shape[1]:
            raise ValueError("the trees split on a feature that the table lacks")
        sums = np.zeros((len(self.base), len(table)))
        trees = self.ends, self.outputs, self.leaves
        splits = self.column, self.threshold, self.mask, self.levels, self.goes_right
        _add_trees(np.ascontiguousarray(table, np.float32), trees, splits, sums)
        return np.asarray(sums.T + self.base)

    def predict(self, table: Floats) -> Floats:
        margins = self.margins(table)
        match LINKS[self.link[0]]:
            case "logistic":
                return np.asarray(expit(margins * [-1, 1]))
            case "softmax":
                return np.asarray(softmax(margins, axis=1))
            case "exp":
                return np.exp(margins)
        return margins

    def to_bytes(self) -> bytes:
        return save(vars(self))

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        forest = cls(**load(stored))
        # The compiled loop checks no index, so a damaged file must not reach it.
        splits, trees = len(forest.column), len(forest.ends)
        if not (
            forest.threshold.shape == forest.mask.shape == (splits,)
            and forest.levels.shape == (splits, 2)
            and forest.leaves.shape == (trees, MOST_LEAVES)
            and forest.outputs.shape == (trees,)
            and _within(forest.ends, splits)
            and _within(forest.outputs, len(forest.base) - 1)
            and _within(forest.column, 2**31)
            and _within(forest.levels, len(forest.goes_right))
            and _within(forest.levels.sum(axis=1), len(forest.goes_right))
        ):
            raise ValueError("a split points outside its forest")
        return forest


def _within(values: Ints, most: int) -> bool:
    return bool(((values >= 0) & (values <= most)).all())


def _rounded_down(thresholds: Floats) -> Floats:
    """To float32, without moving any float32 to the other side."""
    largest = np.finfo(np.float32).max
    near = np.clip(thresholds, -largest, largest).astype(np.float32)
    return np.where(near > thresholds, np.nextafter(near, -largest), near).astype(np.float32)


@compiled
def _add_trees(
    table: Floats,
    trees: tuple[Ints, Ints, Floats],
    splits: tuple[Ints, Floats, Ints, Ints, Ints],
    sums: Floats,
) -> None:
    ends, outputs, leaves = trees
    column, threshold, masks, levels, goes_right = splits
    block = np.empty((2 * table.shape[1], _BLOCK), np.float32)
    alive = np.empty(_BLOCK, np.uint32)
    every = np.uint32(0xFFFFFFFF)
    for start in range(0, len(table), _BLOCK):
        count = min(_BLOCK, len(table) - start)
        for i in range(count):
            for j in range(table.shape[1]):
                value = table[start + i, j]
                block[2 * j, i] = value if value == value else -np.inf
                block[2 * j + 1, i] = value if value == value else np.inf
        first = 0
        for tree in range(len(ends)):
            for i in range(count):
                alive[i] = every
            for split in range(first, ends[tree]):
                at, bound, mask = np.uint32(column[split]), threshold[split], masks[split]
                if levels[split, 1] == 0:
                    for i in range(count):
                        alive[i] &= mask if block[at, i] > bound else every
                else:
                    offset, last = np.uint32(levels[split, 0]), np.float32(levels[split, 1] - 1)
                    at |= np.uint32(1)
                    for i in range(count):
                        level = np.uint32(min(max(block[at, i], np.float32(0)), last))
                        alive[i] &= mask if goes_right[offset + level] else every
            first, output, row = ends[tree], np.uint32(outputs[tree]), np.uint64(start)
            for i in range(count):
                lowest = np.uint32(alive[i] & np.uint32(-np.int32(alive[i])))
                place = np.uint32(lowest * np.uint32(_DE_BRUIJN)) >> np.uint32(27)
                sums[output, row + np.uint64(i)] += leaves[tree, place]
