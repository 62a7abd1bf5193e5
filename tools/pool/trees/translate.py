"""From the boosting libraries' own models to a compiled Forest. It imports none of them."""

import json
from typing import Any

import numpy as np

from .forest import Forest, Link, Split, Tree

_LINKS: dict[str, Link] = {
    "regression": "identity",
    "poisson": "exp",
    "binary": "logistic",
    "multiclass": "softmax",
    "reg:squarederror": "identity",
    "count:poisson": "exp",
    "binary:logistic": "logistic",
    "multi:softprob": "softmax",
    "RMSE": "identity",
    "Poisson": "exp",
    "Logloss": "logistic",
    "MultiClass": "softmax",
}


def from_lightgbm(text: str) -> Forest | None:
    """From its text format. None for a model that cannot be compiled."""
    head, *trees = (
        dict(line.partition("=")[::2] for line in part.splitlines())
        for part in text.partition("end of trees")[0].split("\nTree=")
    )
    link, width = _LINKS.get(head["objective"].split()[0]), int(head["num_tree_per_iteration"])
    if link is None:
        return None
    pairs = ((number % width, _lightgbm_tree(tree)) for number, tree in enumerate(trees))
    return Forest.of(pairs, np.zeros(width), link)


def _lightgbm_tree(fields: dict[str, str]) -> Tree:
    def numbers(name: str, kind: Any = int) -> list[Any]:
        return list(map(kind, fields.get(name, "").split()))

    features, thresholds = numbers("split_feature"), numbers("threshold", float)
    kinds, values = numbers("decision_type"), numbers("leaf_value", float)
    left, right = numbers("left_child"), numbers("right_child")
    bounds, words = numbers("cat_boundaries"), numbers("cat_threshold")

    def node(at: int) -> Tree:
        if at < 0:
            return float(values[~at])
        children, kind, threshold = (node(left[at]), node(right[at])), kinds[at], thresholds[at]
        if kind & 1:
            own = words[bounds[int(threshold)] : bounds[int(threshold) + 1]]
            levels = [not word >> bit & 1 for word in own for bit in range(32)]
            return Split(features[at], *children, missing_left=False, levels_right=levels)
        # Where training saw no missing value, LightGBM reads one as zero.
        missing_left = bool(kind & 2) if kind >> 2 else threshold >= 0
        return Split(features[at], *children, missing_left, threshold)

    return node(0 if features else ~0)


def from_xgboost(stored: bytes, most_levels: int) -> Forest | None:
    """From its JSON. Levels from `most_levels` on count as missing."""
    learner = json.loads(stored)["learner"]
    link, model = _LINKS.get(learner["objective"]["name"]), learner["gradient_booster"]["model"]
    if link is None:
        return None
    about = learner["learner_model_param"]
    base = np.resize(json.loads(about["base_score"]), max(int(about["num_class"]), 1))
    if link == "logistic":
        base = np.log(base / (1 - base))
    elif link == "exp":
        base = np.log(base)
    trees = (_xgboost_tree(tree, most_levels) for tree in model["trees"])
    return Forest.of(zip(model["tree_info"], trees, strict=True), base, link)


def _xgboost_tree(tree: dict[str, Any], most_levels: int) -> Tree:
    parts = zip(tree["categories_segments"], tree["categories_sizes"], strict=True)
    named = (set(tree["categories"][start : start + size]) for start, size in parts)
    categories = dict(zip(tree["categories_nodes"], named, strict=True))
    values = np.array(tree["split_conditions"], np.float32)
    below = np.nextafter(values, -np.inf).tolist()

    def node(at: int) -> Tree:
        if tree["left_children"][at] < 0:
            return float(values[at])
        children = node(tree["left_children"][at]), node(tree["right_children"][at])
        levels = [n in categories[at] for n in range(most_levels)] if at in categories else None
        feature, missing_left = tree["split_indices"][at], bool(tree["default_left"][at])
        return Split(feature, *children, missing_left, below[at], levels)

    return node(0)


def from_catboost(stored: bytes) -> Forest | None:
    """From its JSON, where a category's values are numbers from 1, and the table's from 0.

    None if it splits on a category's mean label, or on a value that the JSON does not spell out.
    """
    model = json.loads(stored)
    about, link = model["features_info"], model["model_info"]["params"]["loss_function"]["type"]
    numbers, categories = (about.get(f"{kind}_features", []) for kind in ("float", "categorical"))
    spelled = about.get("cat_features_hash") or []
    values = {each["hash"] % 2**32: int(each["value"]) for each in spelled}

    def split(own: dict[str, Any]) -> Split | None:
        if own["split_type"] == "FloatFeature":
            feature = numbers[own["float_feature_index"]]
            missing_left = feature["nan_value_treatment"] != "AsTrue"
            border = float(np.float32(own["border"]))
            return Split(feature["flat_feature_index"], 0.0, 0.0, missing_left, border)
        if own["split_type"] != "OneHotFeature" or not (value := values.get(own["value"] % 2**32)):
            return None
        column = categories[own["cat_feature_index"]]["flat_feature_index"]
        return Split(column, 0.0, 0.0, True, levels_right=[False] * (value - 1) + [True])

    scale, base = model["scale_and_bias"]
    trees = []
    for tree in model["oblivious_trees"]:
        listed = tree["splits"] or []
        splits = list(filter(None, map(split, listed)))
        if len(splits) < len(listed):
            return None
        trees.append((splits, scale * np.reshape(tree["leaf_values"], (-1, len(base)))))
    return Forest.of_symmetric(trees, base, _LINKS[link])
