"""`tabthink export`: a model to hand on, with what it costs and what it still holds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..evaluation.leaderboard.bootstrap import Bootstrap, interval
from ..evaluation.leaderboard.outcomes import group_numbers
from ..graph.fit.calibration import finite
from ..graph.fit.export import LEAST_LABELS, Export, export_of
from ..graph.fit.model import Card, FittedModel, save_model
from ..store.base.events import Listener
from ..store.base.wording import counted, listed, quoted
from ..store.model_folder import check_export_output
from ..store.schema.column import named


def export_model(
    model: FittedModel, out: Path, listener: Listener, source: Path | None = None
) -> dict[str, Any]:
    """Write the export, and return what `export --json` prints.

    Keys:
        models: The weight of each model that it keeps.
        difference: Its `validation_score` less the `full_validation_score`.
        difference_interval: The paired 95% interval of that.
        holds: What it still holds of the data, in sentences.
        lacks: What was left out, in sentences.
    """
    check_export_output(out, source)
    export = export_of(model, listener)
    save_model(export.model, out)
    card, held = export.model.card, export.held
    groups = group_numbers(model.training.about["group"].gather(held.positions))
    bootstrap = Bootstrap(held.y, groups, held.weights, card.positive)
    (score, draws), (full, full_draws) = (
        bootstrap.scores(card.metric, results) for results in (export.results, export.full_results)
    )
    return {
        "out": str(out),
        "created": card.created,
        "versions": card.versions,
        "models": dict(zip(card.names, card.strengths.weights, strict=True)),
        "left_out": export.left_out,
        "metric": card.metric,
        "positive": card.positive_label,
        "held_out_rows": len(held.y),
        "validation_score": finite(score),
        "full_validation_score": finite(full),
        "difference": finite(score - full),
        "difference_interval": list(map(finite, interval(draws - full_draws))),
        "holds": list(_holds(export)),
        "lacks": list(_lacks(export, model)),
    }


def _categories(card: Card) -> dict[str, list[str]]:
    """By column. Those of a text are its commonest cells and their first words."""
    return {
        column.name: [name for part in (column, *column.derived) for name in part.categories]
        for column in card.features.columns
    }


def _holds(export: Export) -> Iterator[str]:
    card = export.model.card
    assert card.digest is not None
    yield "The names of the columns" + (" and of the classes." if card.width > 1 else ".")
    for name, every in _categories(card).items():
        if shown := list(dict.fromkeys(named(every))):
            count = counted(len(shown), "category name")
            yield f"{count} of {quoted(name)}: {listed(map(quoted, shown), len(shown), 3)}."
    for column in card.features.texts:
        assert column.vocabulary is not None
        count = counted(len(named(column.vocabulary.terms)), "term")
        yield f"{count} of {quoted(column.name)}: words, pairs and pieces that rows share."
    if levels := card.digest.levels:
        yield (
            f"The names of {counted(len(levels), 'series', 'series')}, and the latest level of "
            f"each, which is a mean of at least {LEAST_LABELS} labels."
        )
    if any(column.kind in ("number", "date") for column in card.features.expanded):
        yield (
            "Quantiles and split points of each numeric column. Those are values from the "
            "training data, but nothing ties one to its row."
        )
    yield (
        "The labels' mean and spread, and what the models learned. That can reflect an unusual "
        "row, so an export is no proof of anonymity."
    )


def _lacks(export: Export, model: FittedModel) -> Iterator[str]:
    card = export.model.card
    assert card.digest is not None
    yield "The neighbours, and so steps 2 to 4."
    yield from (f"{name}, which {reason}." for name, reason in export.left_out.items())
    if columns := ", ".join(map(quoted, export.retrained)):
        yield f"catboost's count of the labels in each {columns}. It was trained anew without that."
    for name, every in _categories(card).items():
        if lone := len(every) - len(named(every)):
            count = counted(lone, "category", "categories")
            yield f"{count} of {quoted(name)} that only one row or group has."
    if (series := card.series) is None:
        return
    own = f"A row may bring its own as {quoted(series.name)}: {series.recipe}."
    if lone := model.history["series"].n_unique() - len(card.digest.levels):
        count = counted(lone, "series", "series")
        yield f"The level of {count}, which would give away a label or an id. {own}"
    if card.digest.levels and series != series.over_at_least(LEAST_LABELS):
        yield f"The fitted levels, which are too close to single labels. {own}"
