"""Setting a model's conformal intervals, or sets of classes, on its held-out rows."""

from collections.abc import Callable

from ...agents.reasoners.intervals import (
    Intervals,
    fit_class_sets,
    fit_error_scale,
    fit_value_intervals,
    least_rows,
)
from ...agents.reasoners.statistical import Strengths
from ...store.base.arrays import Floats
from ...store.base.errors import InputError
from ...store.base.wording import counted, option_name
from .held_out import HeldOutRows, held_out_rows
from .model import FittedModel


def intervals_of(model: FittedModel, level: float) -> Intervals:
    card = model.card
    if card.digest is not None:
        stored = {each.level: each for each in card.digest.intervals}
        if level not in stored:
            levels = ", ".join(f"{each:g}" for each in stored) or "none"
            raise InputError(
                f"Cannot use {option_name('interval', level)}. This export's levels are: {levels}."
            )
        return stored[level]

    def fit() -> Callable[[float], Intervals]:
        held = held_out_rows(model)
        return intervals_by_level(held, held.cross_fit(card.scoring), card.strengths)

    return model.memo.get("intervals", None, fit)(level)


def intervals_by_level(
    held: HeldOutRows, results: Floats, strengths: Strengths
) -> Callable[[float], Intervals]:
    """From the rows' cross-fitted `results`. What the levels share is worked out once."""
    y, floor, classifying = held.y, held.floor, results.shape[1] > 1
    if not classifying:
        scale, usual = fit_error_scale(
            y, results[:, 0], held.cases.predictions, held.evidence, strengths.weights, held.parts
        )

    def at(level: float) -> Intervals:
        if len(y) < (least := least_rows(level, classifying)):
            raise InputError(
                f"{option_name('interval', level)} takes at least {least:,} held-out rows, and "
                f"this model has {counted(len(y), 'row')}. Ask for a lower level."
            )
        if classifying:
            return fit_class_sets(level, y, results, strengths.class_weights)
        return fit_value_intervals(level, y - results[:, 0], usual, scale, floor)

    return at
