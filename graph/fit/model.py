"""A fitted model: its settings, its training rows and its pool, in memory and as a folder."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel, Field, ValidationError

from ...agents.reasoners.first_stage import FirstStage
from ...agents.reasoners.gate import Gate
from ...agents.reasoners.intervals import Intervals
from ...agents.reasoners.statistical import Strengths
from ...agents.reasoners.strengths import Lean
from ...store.base.arrays import Bools, Features, Floats, Ints, Labels, Weights
from ...store.base.errors import InputError
from ...store.files.atomic import PathLike
from ...store.files.memo import Memo
from ...store.model_folder import StoredModel, damaged, read_model, write_model
from ...store.schema.column import Record
from ...store.schema.schema import Schema
from ...store.schema.target import Target
from ...store.schema.vocabulary import Vocabulary
from ...tools.copies import row_hashes
from ...tools.drift import TrainingBins
from ...tools.evidence import Evidence, evidence_columns
from ...tools.metrics import METRICS, Metric
from ...tools.neighbors.search import NeighborSearch
from ...tools.neighbors.space import Space
from ...tools.pool.inputs import Form
from ...tools.pool.pool import OwnEstimators, Pool
from ...tools.pool.presets import PRESETS, Preset
from ...tools.pool.training.folds import NEVER_HELD_OUT
from .series import Series
from .settings import Direction


class MemberCard(BaseModel, frozen=True):
    """One model of the pool."""

    name: str
    training_score: float | None
    validation_score: float | None
    seconds: float | None = None
    brought: bool = False
    """Whether the user supplies its predictions. Such models come last."""


class ClassRecord(BaseModel, frozen=True):
    """How well one class is found. A score that the rows leave undefined is None."""

    share: float
    precision: float | None
    recall: float | None
    f1: float
    pr_auc: float | None


class Digest(BaseModel, frozen=True):
    """What an export keeps in place of the training rows."""

    profile: TrainingBins
    intervals: list[Intervals]
    constant: list[float]
    """The best prediction that is the same for every row."""
    levels: dict[str, float]
    """The latest level of each series, where that is a mean of several labels."""


class _Basics(Record):
    target: Target
    id_column: str | None
    preset: str
    members: list[MemberCard]
    positive: int | None = None
    """The class that the user named, or else the rarer of two."""
    threshold: str | None = None
    """CLASS=P, for the commands that are given none."""
    monotone: dict[str, Direction] = Field(default_factory=dict)
    """For some columns, the only way in which the value or the positive class may follow them."""
    exported: bool = False
    """Whether the model is an export, which has no training row."""

    @property
    def mixture_only(self) -> bool:
        """Whether the result is one fixed mixture of the pool, which no neighbour moves."""
        return self.exported or bool(self.monotone)

    @property
    def positive_label(self) -> str | None:
        """The positive class. Before format 3, of two it was by default the second."""
        classes = self.target.classes
        if self.positive is not None:
            return classes[self.positive]
        return classes[1] if len(classes) == 2 else None

    def threshold_in_use(self, given: str | None) -> str | None:
        return self.threshold if given is None else given

    @property
    def method(self) -> Preset:
        preset = PRESETS[self.preset]
        return replace(preset, vote_on_easy_rows=False) if self.mixture_only else preset

    @property
    def names(self) -> list[str]:
        return [member.name for member in self.members]

    @property
    def width(self) -> int:
        """The numbers in one prediction: a probability for each class, or one value."""
        return len(self.target.classes) if self.target.task == "classification" else 1


class PoolCard(_Basics):
    """What is known of a model once its pool is trained."""

    features: Schema
    group_column: str | None
    order: Schema | None
    """How to read the --order-by column."""
    gap: float = 0.0
    """How far, in that column, validation keeps a fold from the rows that it learns from."""
    series: Series | None = None
    weight_column: str | None = None
    target_form: Form = "plain"
    failures: dict[str, str]
    text_file: bool
    """Whether the labels came from a file that has no types, such as a CSV."""

    @property
    def given_columns(self) -> list[str]:
        """The columns of features that a table brings."""
        made = self.series and self.series.name
        return [column.name for column in self.features.columns if column.name != made]


class Summary(_Basics):
    """What a run copies from its model, so that it can be traced without it."""

    identity: str
    metric: str
    strengths: Strengths
    gate: Gate

    @property
    def scoring(self) -> Metric:
        return replace(METRICS[self.metric], positive=self.positive)

    @property
    def metric_title(self) -> str:
        return self.scoring.title_for(self.positive_label)


class Card(PoolCard, Summary):
    """Everything about a model but its training rows and its pool."""

    seed: int
    neighbors: int
    space: Space
    cells: list[list[float]] | None
    """The centres of the approximate index, if the search is approximate."""
    validation_score: float | None
    """The reasoner's, with each fold scored by strengths that were fitted without it."""
    lean: Lean | None = None
    """Set where the mixture validated worse than its best member."""
    constant_score: float | None = None
    """That of predicting the same for every held-out row."""
    positive_record: ClassRecord | None = None
    """The positive class's, on those rows and under the model's threshold."""
    first_stage: FirstStage | None = None
    """Of the quick path."""
    first_stage_deferred: bool = False
    """Whether the model is older than today's quick path, so its first stage is still to fit."""
    created: str | None = None
    """When it was fitted, in ISO 8601. Like `versions`, it is unknown before format 3."""
    versions: dict[str, str] = Field(default_factory=dict)
    digest: Digest | None = None

    def summary(self) -> Summary:
        return Summary(**{name: getattr(self, name) for name in Summary.model_fields})


@dataclass(frozen=True)
class TrainingRows:
    """The rows a model was fitted on. A row's position here is how the rest refers to it."""

    about: pl.DataFrame
    """row (from 0, in the training file), line, id, group, moment, fold, label, weight, series."""
    features: Features
    held_out: Floats
    """[rows, models, classes]; NaN for a row that was never held out."""
    in_sample: Floats | None = None
    """For the `paper` preset: what the neighbours' evidence is made of instead."""

    @property
    def y(self) -> Labels:
        return self.about["label"].to_numpy()

    @property
    def folds(self) -> Ints:
        return self.about["fold"].to_numpy()

    @property
    def weights(self) -> Weights:
        return self.about["weight"].to_numpy() if "weight" in self.about else None

    @property
    def held(self) -> Ints:
        """The positions whose held-out predictions are scored."""
        return np.flatnonzero(self.folds >= 0)

    @property
    def candidates(self) -> Ints:
        """The positions that can be a new row's neighbours."""
        never = self.folds == NEVER_HELD_OUT
        return np.flatnonzero(~never if self.in_sample is None else never)

    @cached_property
    def keys(self) -> Floats:
        """What bars a row from being a neighbour: its moment, its group, or else its position."""
        if not self.about["moment"].has_nulls():
            return self.about["moment"].to_numpy()
        if not self.about["group"].has_nulls():
            return self.group_keys(self.about["group"])
        return np.arange(len(self.about), dtype=np.float64)

    def group_keys(self, groups: pl.Series) -> Floats:
        """The key of each group; NaN for one that the training rows do not have."""
        places = self._groups.search_sorted(groups.fill_null("")) % len(self._groups)
        known = (self._groups.gather(places) == groups).fill_null(False).to_numpy()
        return np.where(known, places.to_numpy(), np.nan)

    @cached_property
    def _groups(self) -> pl.Series:
        return self.about["group"].unique().sort()

    @cached_property
    def evidence_table(self) -> pl.DataFrame:
        """The `training` table of the evidence tools and of a run folder."""
        predictions = self.held_out if self.in_sample is None else self.in_sample
        rows = self.candidates
        return self.about[rows].select(
            pl.Series("position", rows.astype(np.int32)),
            "row",
            "line",
            "id",
            "fold",
            *pl.DataFrame(evidence_columns(self.y[rows], predictions[rows])),
        )


def members_table(members: list[MemberCard]) -> pl.DataFrame:
    """The `models` table of the evidence tools and of a run."""
    return pl.DataFrame(
        [(n, m.name, m.training_score, m.validation_score) for n, m in enumerate(members)],
        {"number": int, "model": str, "training_score": float, "validation_score": float},
        orient="row",
    )


@dataclass(frozen=True)
class FittedModel:
    card: Card
    training: TrainingRows
    pool: Pool | None
    """None when every member's predictions are brought by the user."""

    def check_rows(self, what: str) -> None:
        if self.card.exported:
            raise InputError(
                f"{what} needs the training rows, and an export has none. Use the model that it "
                "was made from."
            )

    @cached_property
    def profile(self) -> TrainingBins:
        digest = self.card.digest
        return digest.profile if digest else TrainingBins.of(self.training.features)

    @cached_property
    def search(self) -> NeighborSearch:
        cells = None if self.card.cells is None else np.array(self.card.cells, np.float32)
        rows = self.training
        return NeighborSearch.over(
            self.card.space, rows.features, rows.candidates, rows.keys, cells
        )

    def has_trusted_copy(self, features: Features) -> Bools:
        """Which new rows equal a training row whose label step 4 would heed."""
        if not self.card.strengths.copy_trust:
            return np.zeros(len(features), bool)
        hashes, known = row_hashes(features), self._hashes
        return np.asarray(known[np.searchsorted(known, hashes) % len(known)] == hashes)

    @cached_property
    def _hashes(self) -> Ints:
        return np.sort(row_hashes(self.training.features))

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.training.evidence_table, members_table(self.card.members))

    @cached_property
    def history(self) -> pl.DataFrame:
        """What is known of each series."""
        series, about = self.card.series, self.training.about
        assert series is not None
        if self.card.digest is not None:
            # An export's levels hold at any time. One of no series keeps the table filled.
            levels = [*self.card.digest.levels.items(), (None, np.nan)]
            latest = pl.DataFrame(levels, {"series": str, "level": float}, orient="row")
            return latest.with_columns(moment=-np.inf)
        return series.history(about["series"], about["moment"].to_numpy(), self.training.y)

    @cached_property
    def memo(self) -> Memo:
        """For what the layers above work out from the model."""
        return Memo()


def save_model(model: FittedModel, path: PathLike) -> None:
    write_model(path, stored_form(model))


def load_model(path: PathLike) -> FittedModel:
    return model_from(read_model(path), path)


def stored_form(model: FittedModel, own: OwnEstimators | None = None) -> StoredModel:
    """What its folder holds. A user's estimators go into `own`, and are refused without it."""
    rows = model.training
    arrays = {
        "numeric": rows.features.numeric,
        "categorical": rows.features.categorical,
        "held_out": rows.held_out,
        "in_sample": rows.in_sample,
    }
    tables = {} if model.card.exported else {"training": rows.about}
    tables |= {
        name: pl.DataFrame({"values": values.reshape(len(values), -1)})
        for name, values in arrays.items()
        if values is not None and values.size
    }
    for number, column in enumerate(model.card.features.texts):
        assert column.vocabulary is not None
        assert rows.features.cells is not None
        tables[f"vocabulary_{number}"] = column.vocabulary.to_table()
        if not model.card.exported:
            tables[f"text_{number}"] = rows.features.cells[column.name].to_frame("values")
    settings = model.card.model_dump(mode="json") | {"cardinalities": rows.features.cardinalities}
    return StoredModel(settings, tables, model.pool.to_files(own) if model.pool else {})


def model_from(
    stored: StoredModel, path: PathLike, own: OwnEstimators | None = None
) -> FittedModel:
    try:
        card = Card.model_validate(stored.settings)
        card = card.model_copy(
            update={"features": _with_vocabularies(card.features, stored.tables)}
        )
        sizes = tuple(stored.settings["cardinalities"])
        training = no_rows(card) if card.exported else _training_rows(card, stored.tables, sizes)
    except (ValidationError, KeyError, TypeError, ValueError) as error:
        raise damaged(path, "its settings are incomplete or do not fit its tables") from error
    return FittedModel(
        card, training, Pool.from_files(stored.pool_files, own) if stored.pool_files else None
    )


def _with_vocabularies(schema: Schema, tables: Mapping[str, pl.DataFrame]) -> Schema:
    columns = {column.name: column for column in schema.columns}
    for number, column in enumerate(schema.texts):
        vocabulary = Vocabulary.from_table(tables[f"vocabulary_{number}"], column.encoder)
        columns[column.name] = column.model_copy(update={"vocabulary": vocabulary})
    return schema.model_copy(update={"columns": tuple(columns.values())})


def no_rows(card: Card) -> TrainingRows:
    """An export's. Every row that it predicts is one without a neighbour."""
    schema, label = card.features, int if card.width > 1 else float
    about = {"row": int, "line": int, "id": str, "group": str, "moment": float, "label": label}
    sizes = schema.cardinalities
    features = Features(
        np.empty((0, len(schema.feature_sources) - len(sizes))),
        np.empty((0, len(sizes)), np.int32),
        sizes,
        pl.DataFrame(schema={column.name: str for column in schema.texts}),
    )
    held_out = np.empty((0, len(card.members), card.width), np.float32)
    return TrainingRows(pl.DataFrame(schema=about | {"fold": pl.Int32}), features, held_out)


def _training_rows(
    card: Card, tables: Mapping[str, pl.DataFrame], cardinalities: tuple[int, ...]
) -> TrainingRows:
    about = tables["training"]

    def array(name: str, dtype: type) -> Any:
        if name not in tables:
            return np.empty((len(about), 0), dtype)
        return tables[name]["values"].to_numpy(writable=True)

    texts = {c.name: tables[f"text_{n}"]["values"] for n, c in enumerate(card.features.texts)}
    cells = pl.DataFrame(texts) if texts else None
    shape = (len(about), len(card.members), card.width)
    return TrainingRows(
        about,
        Features(
            array("numeric", np.float64), array("categorical", np.int32), cardinalities, cells
        ),
        array("held_out", np.float32).reshape(shape),
        array("in_sample", np.float32).reshape(shape) if "in_sample" in tables else None,
    )
