"""Extremely randomised trees: grown by scikit-learn, stored and walked as plain arrays."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from safetensors.numpy import load, save

from ....store.base.arrays import Floats, Ints
from ....store.base.compiling import compiled
from ..inputs import Inputs
from ..model import Fold, Params

MOST_ROWS = 50_000
MOST_LEAVES = 5_000


@dataclass(frozen=True)
class ExtraTrees:
    """Nodes are in depth-first order, so a left child follows its parent."""

    roots: Ints
    feature: Ints
    """-1 at a leaf."""
    threshold: Floats
    right: Ints
    """The right child; at a leaf, its row of `values`."""
    values: Floats

    @classmethod
    def fit(cls, fold: Fold, params: Params) -> Self:
        from sklearn import config_context
        from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

        inputs, y = fold.sample(MOST_ROWS)
        table = np.asfortranarray(_table(inputs))
        grower = (ExtraTreeClassifier if fold.n_classes else ExtraTreeRegressor)(
            max_features=params["max_features"],
            min_samples_leaf=max(params["min_samples_leaf"], len(y) // MOST_LEAVES),
            random_state=np.random.RandomState(fold.seed),
        )
        trees: list[Any] = []
        with config_context(skip_parameter_validation=True):
            while not trees or (len(trees) < params["trees"] and not fold.overdue):
                trees.append(grower.fit(table, y, check_input=False).tree_)
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        feature = np.concatenate([tree.feature for tree in trees]).clip(-1)
        right = np.concatenate([tree.children_right for tree in trees]) + np.repeat(roots, sizes)
        leaves = feature < 0
        right[leaves] = np.arange(leaves.sum())
        values = np.zeros((leaves.sum(), max(fold.n_classes, 1)), np.float32)
        values[:, grower.classes_ if fold.n_classes else [0]] = np.concatenate(
            [tree.value[tree.feature < 0, 0] for tree in trees]
        )
        if fold.n_classes:
            # Most leaves are pure, and can share a row.
            as_bytes = values.view(f"V{values.strides[0]}")[:, 0]
            _, first, right[leaves] = np.unique(as_bytes, return_index=True, return_inverse=True)
            values = values[first]
        threshold = np.concatenate([tree.threshold for tree in trees]).astype(np.float32)
        return cls(roots, feature.astype(np.int32), threshold, right.astype(np.int32), values)

    def predict(self, inputs: Inputs) -> Floats:
        table = inputs.form(_table)
        if self.feature.max() >= table.shape[1]:
            raise ValueError("the trees split on a feature that the table lacks")
        total = _walk(table, self.roots, self.feature, self.threshold, self.right, self.values)
        return np.asarray(total / len(self.roots))

    def to_bytes(self) -> bytes:
        return save(vars(self))

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        forest = cls(**load(stored))
        # The compiled walk checks no index, so a damaged file must not reach it.
        nodes, leaf = np.arange(len(forest.feature)), forest.feature < 0
        low, high = np.where(leaf, 0, nodes + 1), np.where(leaf, len(forest.values), len(nodes))
        if not (
            forest.threshold.shape == forest.right.shape == nodes.shape
            and ((forest.right >= low) & (forest.right < high)).all()
            and ((forest.roots >= 0) & (forest.roots < len(nodes))).all()
        ):
            raise ValueError("a node points outside its forest")
        return forest


def _table(inputs: Inputs) -> Floats:
    # Cuts are drawn evenly over a node's range, where an outlier would attract most of them.
    numbers = np.arcsinh(np.nan_to_num(inputs.scaled))
    return np.concatenate([numbers, inputs.flags, inputs.many_levels], axis=1, dtype=np.float32)


@compiled
def _walk(
    table: Floats, roots: Ints, feature: Ints, threshold: Floats, right: Ints, values: Floats
) -> Floats:
    """All rows take a step at a time, with no branch for the processor to guess wrongly."""
    total, one = np.zeros((len(table), values.shape[1])), np.uint32(1)
    nodes, walking = np.empty(len(table), np.uint32), np.empty(len(table), np.uint32)
    for root in roots:
        for row in range(len(table)):
            nodes[row], walking[row] = root, row
        count = np.uint32(len(table) if feature[root] >= 0 else 0)
        while count:
            left = np.uint32(0)
            for place in range(count):
                row = walking[np.uint32(place)]
                node = nodes[row]
                beyond = np.uint32(table[row, np.uint32(feature[node])] > threshold[node])
                node = np.uint32(node + one + beyond * np.uint32(right[node] - node - one))
                nodes[row], walking[left] = node, row
                left = np.uint32(left + np.uint32(feature[node] >= 0))
            count = left
        for row in range(len(table)):
            leaf = np.uint32(right[nodes[row]])
            for output in range(values.shape[1]):
                total[row, output] += values[leaf, output]
    return total
