"""The class that matters, and moving the decision on it with `--threshold CLASS=P`."""

import numpy as np

from ..store.base.arrays import Floats, Ints
from ..store.base.errors import InputError
from ..store.base.wording import option_name
from ..store.schema.target import Target


def parse_threshold(text: str | None, target: Target) -> tuple[int, float] | None:
    if text is None:
        return None
    if target.task == "regression":
        raise InputError(
            f"{option_name('threshold')} applies to classification, and this model "
            "predicts a number."
        )
    name, equals, number = str(text).rpartition("=")
    try:
        level = float(number)
    except ValueError:
        level = -1
    if not equals or not 0 <= level <= 1:
        example = f"{target.classes[-1]}=0.3"
        raise InputError(
            f"{option_name('threshold')} takes CLASS=P, with P from 0 to 1, as in {example}; "
            f"got {text!r}."
        )
    return target.index(name), level


def spell_threshold(text: str | None, target: Target) -> str | None:
    """With the class as the model spells it, so that like thresholds are equal."""
    level = parse_threshold(text, target)
    return level and f"{target.classes[level[0]]}={level[1]}"


def parse_positive(label: object, target: Target) -> int | None:
    if label is None:
        return None
    if target.task == "regression":
        raise InputError(f"{option_name('positive')} applies to classification, not to a number.")
    return target.index(str(label))


def choose_classes(probabilities: Floats, threshold: tuple[int, float] | None) -> Ints:
    """The threshold's class wherever it reaches its level; otherwise, the likeliest other one."""
    if threshold is not None:
        index, level = threshold
        probabilities = probabilities.copy()
        probabilities[:, index] = np.where(probabilities[:, index] >= level, 2, -1)
    return np.asarray(probabilities.argmax(axis=1))
