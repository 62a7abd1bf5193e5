"""A model without its training rows: the members that keep none, mixed and calibrated anew."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import polars as pl

from ...agents.reasoners.gate import fit_gate
from ...agents.reasoners.intervals import Intervals, ValueIntervals, least_rows
from ...agents.reasoners.reasoner import Cases
from ...agents.reasoners.statistical import Strengths
from ...store.base.arrays import FIRST_CATEGORY, OTHER, Features, Floats, Ints
from ...store.base.errors import InputError
from ...store.base.events import Listener
from ...store.base.wording import quoted
from ...store.files.manifest import digest
from ...store.schema.column import WITHHELD, FeatureColumn
from ...store.schema.schema import Schema
from ...store.schema.text_columns import text_of
from ...tools.drift import TrainingBins
from ...tools.evidence import Evidence
from ...tools.metrics import best_constant
from ...tools.neighbors.space import Space
from ...tools.pool.fold_model import FoldModel
from ...tools.pool.inputs import ONE_HOT_LEVELS, TargetScale
from ...tools.pool.pool import Pool
from ...tools.pool.presets import PresetName
from ...tools.pool.registry import KINDS, resolve_models
from .calibration import finite
from .held_out import HeldOutRows, held_out_rows
from .model import Card, Digest, FittedModel, MemberCard, PoolCard, members_table, no_rows
from .settings import FitSettings, Roles
from .training import train_on_folds
from .training_data import TrainingData
from .uncertainty import intervals_by_level

LEVELS = (0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.975, 0.98, 0.99, 0.995, 0.999)
LEAST_LABELS = 3
"""Of which a series' level must be the mean."""
_CATBOOST = "catboost"


@dataclass(frozen=True)
class Export:
    model: FittedModel
    left_out: dict[str, str]
    """Why each member that is not in it is not."""
    retrained: list[str]
    """The columns without which CatBoost was trained anew."""
    held: HeldOutRows
    results: Floats
    """The export's cross-fitted results for the held-out rows."""
    full_results: Floats


def export_of(original: FittedModel, listener: Listener) -> Export:
    original.check_rows("Exporting")
    card, metric = original.card, original.card.scoring
    for name in {card.id_column, card.group_column} & set(card.given_columns):
        raise InputError(
            f"The model learns from {quoted(name)}, whose values are ids, so an export would hold "
            "them. Fit it again without that column among the features.",
            column=name,
        )
    full = held_out_rows(original)
    model, retrained = _without_label_counts(original, full, listener)
    card, left_out = model.card, _left_out(model)
    kept = np.array([name not in left_out for name in card.names])
    if model.pool is None or not kept.any():
        why = "; ".join(f"{name} {reason}" for name, reason in left_out.items())
        raise InputError(f"No model of this pool can be exported: {why}. Fit one with lightgbm.")
    schema, features = _without_lone_values(model)
    members = list(compress(card.members, kept))
    changed = {"members": members, "features": schema, "failures": {}, "exported": True}
    card = card.model_copy(update=changed)
    rows, nobody = no_rows(card), np.full((len(full.y), 1), -1, np.int32)
    predictions, (levels, moves) = model.training.held_out[full.positions][:, kept], _levels(model)
    if levels:
        predictions = predictions + moves[full.positions, None, None]
    held, results = replace(
        full,
        cases=Cases(predictions, nobody, np.full(nobody.shape, np.inf)),
        evidence=Evidence(rows.evidence_table, members_table(members)).neighbors(nobody),
        lean=None,
        mixture_only=True,
    ).no_worse_than_a_member(metric)
    strengths = held.fit(metric)
    constant = best_constant(metric, held.y, card.width, held.weights)
    exported = Card(
        **{name: getattr(card, name) for name in PoolCard.model_fields},
        identity=digest([card.identity, "export"]),
        created=card.created,
        versions=card.versions,
        metric=card.metric,
        strengths=strengths.model_copy(update={"tolerance": 1.0}),
        gate=fit_gate(held.cases.predictions, card.gate.fences),
        seed=card.seed,
        neighbors=1,
        space=Space(distance=card.space.distance, means=[], scales=[], weights=[], gappy=[]),
        cells=None,
        validation_score=finite(metric.score(held.y, results, held.weights)),
        lean=held.lean,
        digest=Digest(
            profile=TrainingBins.of(features),
            intervals=_intervals(held, results, strengths),
            constant=constant.tolist() if card.width > 1 else _blurred(constant, held),
            levels=levels,
        ),
    )
    pool = _without_extremes(model.pool.only(kept))
    return Export(
        FittedModel(exported, rows, pool),
        left_out,
        retrained,
        held,
        results,
        full.cross_fit(metric),
    )


def _counts_labels(folds: list[FoldModel]) -> bool:
    """A CatBoost that is compiled has only trees. Any other may have each category's labels."""
    return any(fold.kind == _CATBOOST and fold.forest is None for fold in folds)


def _without_label_counts(
    model: FittedModel, held: HeldOutRows, listener: Listener
) -> tuple[FittedModel, list[str]]:
    """With a CatBoost that is trained anew on the same folds, without the columns that it counts.

    Those columns are returned too. It is often the best member, and would be missed.
    """
    card, rows, pool = model.card, model.training, model.pool
    if pool is None or not _counts_labels(pool.members.get(_CATBOOST, [])):
        return model, []
    sources = card.features.feature_sources
    many = rows.features.numeric.shape[1] + np.flatnonzero(pool.preparation.levels > ONE_HOT_LEVELS)
    if len(many) in (0, len(sources)):
        return model, []
    preset: PresetName = "fast" if card.preset == "fast" else "default"
    [spec] = resolve_models(preset, _CATBOOST)
    spec = replace(spec, params=spec.params | {"ignored_features": many.tolist()})
    roles = Roles(
        order_by=card.order.columns[0].name if card.order else None,
        gap=card.gap,
        monotone=[f"{name}={direction}" for name, direction in card.monotone.items()],
    )
    data = TrainingData(card.target, card.features, rows.features, rows.about)
    data = replace(data, order=card.order, roles=roles, series=card.series)
    settings = FitSettings(preset, [spec], seed=card.seed)
    trained = train_on_folds(data, rows.folds, card.scoring, settings, listener)
    if trained is None or _CATBOOST not in trained.pool.members:
        return model, []
    place, held_out, members = card.names.index(_CATBOOST), rows.held_out.copy(), list(card.members)
    held_out[:, place] = trained.held_out[:, 0]
    score = card.scoring.score(held.y, held_out[held.positions, place], held.weights)
    members[place] = MemberCard(name=_CATBOOST, training_score=None, validation_score=finite(score))
    pool = replace(
        pool,
        members=pool.members | {_CATBOOST: trained.pool.members[_CATBOOST]},
        scales=(pool.scales or {}) | {_CATBOOST: trained.pool.scale_of(_CATBOOST)},
    )
    card, rows = card.model_copy(update={"members": members}), replace(rows, held_out=held_out)
    return FittedModel(card, rows, pool), list(dict.fromkeys(sources[n] for n in many))


def _left_out(model: FittedModel) -> dict[str, str]:
    found = {}
    for member in model.card.members:
        folds = [] if model.pool is None else model.pool.members.get(member.name, [])
        if member.brought or any(fold.stored is None for fold in folds):
            found[member.name] = "is your own"
        elif any(KINDS[fold.kind].averages for fold in folds):
            found[member.name] = "keeps training rows or their labels"
        elif _counts_labels(folds):
            found[member.name] = "keeps a count of the labels of each category"
    return found


def _without_lone_values(model: FittedModel) -> tuple[Schema, Features]:
    """Without the categories and terms of a single row, its copies or its group.

    No fold learned them before it was scored on them, so the held-out score does without them too.
    """
    schema, features, about = model.card.features, model.training.features, model.training.about
    groups = about["group"].rank("dense").fill_null(pl.int_range(len(about), eager=True)).to_numpy()
    categorical, numeric = features.categorical.copy(), features.numeric.copy()
    codes = iter(categorical.T)

    def masked(column: FeatureColumn) -> FeatureColumn:
        if column.kind == "category":
            own = next(codes)
            lone = _are_lone(own, groups, len(column.categories) + FIRST_CATEGORY)
            own[lone[own] & (own >= FIRST_CATEGORY)] = OTHER
            names = _withheld(list(column.categories), lone[FIRST_CATEGORY:].tolist())
            pooled = column.pooled or names != list(column.categories)
            return column.model_copy(update={"categories": tuple(names), "pooled": pooled})
        if (vocabulary := column.vocabulary) is None or features.cells is None:
            return column
        found = replace(vocabulary, encoder="").weigh(text_of(features.cells[column.name])).tocoo()
        lone = _are_lone(found.col, groups[found.row], len(vocabulary.terms))
        terms = pl.Series(_withheld(vocabulary.terms.to_list(), lone.tolist()), dtype=pl.String)
        derived = tuple(map(masked, column.derived))
        return column.model_copy(
            update={"vocabulary": replace(vocabulary, terms=terms), "derived": derived}
        )

    if model.card.series is not None:  # Its deciles may be labels, and it is never called drift.
        numeric[:, -1] = np.nan
    update = {"columns": tuple(map(masked, schema.columns)), "left_out": {}, "keeps_cells": False}
    return schema.model_copy(update=update), Features(numeric, categorical, features.cardinalities)


def _are_lone(values: Ints, groups: Ints, size: int) -> np.ndarray:
    pairs = pl.DataFrame({"value": values, "group": groups}).unique()
    return np.bincount(pairs["value"].to_numpy(), minlength=size) < 2


def _withheld(names: list[str], lone: list[bool]) -> list[str]:
    return [f"{WITHHELD}{n}" if lone[n] else name for n, name in enumerate(names)]


def _levels(model: FittedModel) -> tuple[dict[str, float], Floats]:
    """Each series' latest level, over enough labels to be none of them.

    Where that takes a longer window than the model's, it moves each training row's level. The
    second result is by how much, and held-out predictions are taken to move with it.
    """
    series, about = model.card.series, model.training.about
    if series is None or model.card.id_column in series.columns:
        return {}, np.zeros(len(about))
    wider = series.over_at_least(LEAST_LABELS)
    keys, moments = about["series"], about["moment"].to_numpy()
    history = wider.history(keys, moments, model.training.y)
    moves = wider.levels(keys, moments, history) - series.levels(keys, moments, model.history)
    enough = history.filter(pl.len().over("series") >= LEAST_LABELS)
    latest = enough.group_by("series").last().sort("series")
    return dict(latest.select("series", "level").iter_rows()), np.nan_to_num(moves)


def _intervals(held: HeldOutRows, results: Floats, strengths: Strengths) -> list[Intervals]:
    """At a few levels only: the errors of all rows would tell of each row."""
    at, found = intervals_by_level(held, results, strengths), list[Intervals]()
    for level in LEVELS:
        if len(held.y) >= least_rows(level, results.shape[1] > 1):
            if isinstance(each := at(level), ValueIntervals):
                knots = _blurred(np.array(each.scale.knots), held)
                each = each.model_copy(
                    update={"scale": each.scale.model_copy(update={"knots": knots})}
                )
            found.append(each)
    return found


def _blurred(values: Floats, held: HeldOutRows) -> list[float]:
    """A median or a quantile may be one row's label, so it keeps only the digits that matter."""
    spread = float(np.abs(held.y - np.median(held.y)).mean()) or 1.0
    return [round(float(value), 1 - int(np.floor(np.log10(spread)))) for value in values]


def _without_extremes(pool: Pool) -> Pool:
    """The same predictions, with no scale that is the largest label."""
    preparation = pool.preparation
    if not any(KINDS[fold.kind].is_network for folds in pool.members.values() for fold in folds):
        preparation = replace(preparation, quantiles=np.zeros_like(preparation.quantiles))
    scales = {name: _rounded(pool.scale_of(name)) for name in pool.members}
    return replace(pool, preparation=preparation, scale=_rounded(pool.scale), scales=scales)


def _rounded(scale: TargetScale) -> TargetScale:
    peak, shift = float(f"{scale.peak:.2g}"), float(f"{scale.shift:.3g}")
    ratio = scale.peak / peak
    if scale.form == "log":
        return replace(scale, peak=peak, shift=shift, mean=scale.mean + float(np.log(ratio)))
    return replace(scale, peak=peak, mean=scale.mean * ratio, deviation=scale.deviation * ratio)
