"""What an LLM is told about a model in every prompt, and how its evidence is spelled."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase

import numpy as np

from ...store.base.arrays import Floats, Ints
from ...tools.metrics import Metric, root_mean_square
from .shared_cells import Sharing

# Beyond this many classes, a prompt gives the shares of those in its evidence only.
_FEW_CLASSES = 10


@dataclass(frozen=True)
class Briefing:
    """Without `sharing`, it holds no feature, column name or class name, so no prompt can."""

    models: tuple[str, ...]
    metric: Metric
    shares: tuple[float, ...] = ()
    """Of each class among the training rows; empty for regression."""
    floor: float | None = field(default=None, kw_only=True)
    """For regression: a lower answer is raised to it. No prompt says so."""
    span: tuple[float, float] = (0.0, 0.0)
    """For regression: the lowest and highest training target."""
    scale: float = 1.0
    """For regression: the size of an error that matters. It sets the digits shown."""
    sharing: Sharing | None = None

    @property
    def classes(self) -> int:
        """0 for regression."""
        return len(self.shares)

    def value(self, value: float) -> str:
        """A class index, or a target value to three digits of `scale`."""
        if self.classes:
            return str(int(value))
        decimals = 2 - math.floor(math.log10(self.scale))
        decimals = decimals if self.scale > 1e9 else max(decimals, 0)
        return f"{round(float(value), decimals) + 0.0:.15g}"

    def score(self, score: float) -> str:
        if not math.isfinite(score):
            return "?"
        return f"{score:.3f}".removeprefix("0") if self.classes else f"{score:.4g}"

    def task(self, *seen: Floats) -> str:
        """The opening of a prompt whose evidence holds these labels."""
        if not self.classes:
            low, high = map(self.value, self.span)
            return f"Regression; training labels run from {low} to {high}."
        shown: Iterable[int] = range(self.classes)
        if self.classes > _FEW_CLASSES:
            values = np.concatenate([labels.ravel() for labels in seen])
            shown = np.unique(values[~np.isnan(values)]).astype(int).tolist()
        shares = ", ".join(f"{index}: {100 * self.shares[index]:.3g}%" for index in shown)
        return f"Classification into classes 0 to {self.classes - 1} ({shares})."


def brief(
    models: Sequence[str], metric: Metric, y: Floats | Ints, classes: int, tolerance: float
) -> Briefing:
    """From the training labels; `tolerance` is a large error of the pool, for regression."""
    if metric.task == "classification":
        shares = np.bincount(y.astype(np.intp), minlength=classes) / len(y)
        return Briefing(tuple(models), metric, tuple(shares.tolist()))
    scale = min(tolerance, root_mean_square(y - np.median(y)) or tolerance)
    return Briefing(tuple(models), metric, span=(float(y.min()), float(y.max())), scale=scale)


def model_labels(names: Sequence[str], named: bool) -> list[str]:
    """What prompts call the models: A, B, C in the pool's order, or their names."""
    letters = [_letters(number) for number in range(len(names))]
    if not named:
        return letters
    # A bar or a line break in a name would break the tables.
    words = ["_".join(name.replace("|", " ").replace(",", " ").split()) for name in names]
    if all(words) and len({word.casefold() for word in words}) == len(words):
        return words
    return [f"{letter}_{word}" for letter, word in zip(letters, words, strict=True)]


def _letters(number: int) -> str:
    rest, last = divmod(number, len(ascii_uppercase))
    return (_letters(rest - 1) if rest else "") + ascii_uppercase[last]
