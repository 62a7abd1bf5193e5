"""Setting a model's conformal intervals, or sets of classes, on its held-out rows."""

from ...agents.reasoners.intervals import (
    Intervals,
    fit_class_sets,
    fit_error_scale,
    fit_value_intervals,
    least_rows,
)
from ...store.base.errors import InputError
from ...store.base.wording import counted, option_name
from .held_out import held_out_rows
from .model import FittedModel


def intervals_of(model: FittedModel, level: float) -> Intervals:
    card, held = model.card, held_out_rows(model)
    if len(held.y) < (least := least_rows(level, card.width > 1)):
        raise InputError(
            f"{option_name('interval', level)} takes at least {least:,} held-out rows, and this "
            f"model has {counted(len(held.y), 'row')}. Ask for a lower level."
        )
    results = held.cross_fit(card.scoring)
    if card.width > 1:
        return fit_class_sets(level, held.y, results, card.strengths.class_weights)
    values, weights = results[:, 0], card.strengths.weights
    scale, usual = fit_error_scale(
        held.y, values, held.cases.predictions, held.evidence, weights, held.parts
    )
    return fit_value_intervals(level, held.y - values, usual, scale, held.floor)
