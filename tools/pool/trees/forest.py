"""Boosted trees, compiled into comparisons that the processor makes for many rows at once.

A row keeps one bit for each leaf of a tree. Every split that sends it right clears the leaves on
the split's left, and the lowest bit that is left is its leaf (Lucchese and others, 2016). No
branch depends on the data, and no boosting library is needed to predict.

A symmetric tree, as CatBoost grows, has one split for each depth. Each clears one bit, and the
cleared bits spell the leaf's number.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import dropwhile
from typing import Literal, Self

import numpy as np
from safetensors.numpy import load, save
from scipy.special import expit, softmax

from ....store.base.arrays import Floats, Ints
from ....store.base.compiling import compiled, inlined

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
    """[trees, MOST_LEAVES]; of symmetric trees, [trees, a power of two, outputs]."""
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
        splits: list[tuple[Split, int]] = []

        def add(node: Tree, values: list[float]) -> None:
            if not isinstance(node, Split):
                values.append(node)
                return
            first = len(values)
            add(node.left, values)
            splits.append((node, (1 << len(values)) - (1 << first)))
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
        stacked = np.array(leaves, np.float32).reshape(-1, MOST_LEAVES)
        return cls._packed(ends, outputs, stacked, splits, base, link)

    @classmethod
    def of_symmetric(
        cls, trees: Sequence[tuple[Sequence[Split], Floats]], base: Floats, link: Link
    ) -> Self:
        """From each tree's splits, whose children are ignored, and its [leaves, outputs].

        Going right at the nth split adds 2 ** n to the leaf's number.
        """
        depths = [len(splits) for splits, _ in trees]
        leaves = np.zeros((len(trees), 2 ** max(depths, default=0), len(base)), np.float32)
        for own, (_, values) in zip(leaves, trees, strict=True):
            own[: len(values)] = values
        splits = [(split, 1 << n) for own, _ in trees for n, split in enumerate(own)]
        return cls._packed(np.cumsum(depths), [0] * len(trees), leaves, splits, base, link)

    @classmethod
    def _packed(
        cls,
        ends: Sequence[int] | Ints,
        outputs: Sequence[int],
        leaves: Floats,
        splits: Sequence[tuple[Split, int]],
        base: Floats,
        link: Link,
    ) -> Self:
        """Each split comes with the bits that going right clears."""
        rows: list[tuple[int, float, int, int, int]] = []
        goes_right: list[bool] = []
        for split, cleared in splits:
            start = len(goes_right)
            if split.levels_right is not None:
                named = dropwhile(split.missing_left.__ne__, reversed(split.levels_right))
                goes_right.extend([*reversed(list(named)), not split.missing_left])
            column = 2 * split.feature + (not split.missing_left)
            rows.append((column, split.threshold, ~cleared % 2**32, start, len(goes_right) - start))
        table = np.array(rows, np.float64).reshape(-1, 5)
        return cls(
            np.array(ends, np.int32),
            np.array(outputs, np.int32),
            leaves,
            table[:, 0].astype(np.int32),
            _rounded_down(table[:, 1]),
            table[:, 2].astype(np.uint32),
            table[:, 3:].astype(np.int32),
            np.array(goes_right, np.uint8),
            np.array(base, np.float64),
            np.array([LINKS.index(link)], np.int32),
        )

    @property
    def work(self) -> float:
        """The rough time for one row, in microseconds."""
        leaves = len(self.ends) * (self.leaves.shape[2] if self.leaves.ndim == 3 else 1)
        return float(len(self.column) + 3 * np.count_nonzero(self.levels[:, 1]) + 8 * leaves) / 9000

    def margins(self, table: Floats) -> Floats:
        """[rows, outputs] sums of the trees, from float32 [rows, features] with NaN for missing."""
        if self.column.max(initial=-1) >= 2 * table.shape[1]:
            raise ValueError("the trees split on a feature that the table lacks")
        sums, symmetric = np.zeros((len(self.base), len(table))), self.leaves.ndim == 3
        trees = self.ends, self.outputs, self.leaves if symmetric else self.leaves[:, :, None]
        splits = self.column, self.threshold, self.mask, self.levels, self.goes_right
        _add_trees(np.ascontiguousarray(table, np.float32), trees, splits, symmetric, sums)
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
        tree_shape: tuple[int, ...] = (MOST_LEAVES,)
        if forest.leaves.ndim == 3:
            tree_shape = 1 << (forest.leaves.shape[1] - 1).bit_length(), len(forest.base)
        if not (
            forest.threshold.shape == forest.mask.shape == (splits,)
            and forest.levels.shape == (splits, 2)
            and forest.leaves.shape == (trees, *tree_shape)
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
    symmetric: bool,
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
                    rights = goes_right[levels[split, 0] : levels[split, 0] + levels[split, 1]]
                    _split_levels(alive[:count], block[at | np.uint32(1)], rights, mask)
            first, output, row = ends[tree], np.uint32(outputs[tree]), np.uint64(start)
            if symmetric:
                for i in range(count):
                    alive[i] = ~alive[i] & np.uint32(leaves.shape[1] - 1)
            else:
                for i in range(count):
                    lowest = np.uint32(alive[i] & np.uint32(-np.int32(alive[i])))
                    alive[i] = np.uint32(lowest * np.uint32(_DE_BRUIJN)) >> np.uint32(27)
            for own in range(leaves.shape[2]):
                at = np.uint32(own if symmetric else output)
                for i in range(count):
                    sums[at, row + np.uint64(i)] += leaves[tree, alive[i], own]


@inlined
def _split_levels(alive: Ints, codes: Floats, goes_right: Ints, mask: np.uint32) -> None:
    every, last = np.uint32(0xFFFFFFFF), len(goes_right) - 1
    if last >= 32:
        for i in range(len(alive)):
            level = np.uint32(min(max(codes[i], np.float32(0)), np.float32(last)))
            alive[i] &= mask if goes_right[level] else every
        return
    # A shift, unlike a look-up, is made for many rows at once.
    bits = np.uint32(0)
    for place in range(last + 1):
        bits |= np.uint32(goes_right[place] << place)
    for i in range(len(alive)):
        code = codes[i] if codes[i] < np.float32(last) else np.float32(last)
        shifted = np.uint32(bits >> np.uint32(np.int32(code) & 31))
        alive[i] &= mask if shifted & np.uint32(1) else every
