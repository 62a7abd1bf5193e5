"""The scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray
from pandas.api.types import is_list_like
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from ..agents.llm.settings import LLM
from ..agents.reasoners.settings import Reasoning
from ..evaluation.audit.first import run_audited
from ..evaluation.leaderboard.evaluating import Evaluation, evaluate_model
from ..evaluation.leaderboard.labels import keep_roles
from ..evaluation.leaderboard.leaderboard import Leaderboard
from ..evaluation.leaderboard.settings import ScoreSettings
from ..graph.fit.model import FittedModel, load_model, save_model
from ..graph.fit.settings import FitSettings, Roles
from ..graph.fit.suspects import find_suspects
from ..graph.fit.training import train
from ..graph.predict.batches import BatchReader, NewRows
from ..graph.predict.job import JobSettings
from ..graph.predict.output import Output
from ..graph.predict.settings import OutputSettings, ServeSettings
from ..graph.trace.sources import Sources
from ..store.base.arrays import Floats, Task
from ..store.base.events import warn, warn_of_drift
from ..store.base.settings import document
from ..store.files.atomic import PathLike
from ..store.files.memo import Memo
from ..store.model_folder import check_export_output
from ..store.tables.options import ClockUnit, DateOrder, DecimalMark, ReadOptions
from ..tools.neighbors import Distance
from ..tools.pool.registry import RECENT_LEVEL, ModelChoice
from ..tools.reasons import importance
from ..tools.threshold import choose_classes, parse_threshold
from .blocking import run_blocking
from .estimator_input import as_table, class_labels, seed_from, training_data
from .evaluate import NotebookLeaderboard
from .export import export_model
from .pickling import State, pickled_state, unpickled_attributes
from .run import Run


@dataclass(eq=False, repr=False)
class _TabThink(BaseEstimator):  # type: ignore[misc]
    """A keyword reaches the setting of its name, which has its default, limits and help."""

    _task: ClassVar[Task]

    preset: str = FitSettings.preset
    _: KW_ONLY
    models: str | Sequence[ModelChoice] | None = FitSettings.models
    metric: str | None = FitSettings.metric
    positive: Any = Roles.positive
    threshold: str | None = Roles.threshold
    monotone: Mapping[str, str] | None = None
    gap: float = Roles.gap
    series: str | Sequence[str] = Roles.series
    time_limit: float | None = FitSettings.time_limit
    n_neighbors: int = FitSettings.neighbors
    distance: Distance = FitSettings.distance
    search: str = FitSettings.search
    id: str | None = Roles.id
    types: Mapping[str, str] | None = None
    embed: str | None = Roles.embed
    llm: LLM | None = None
    mode: str = Reasoning.mode
    agreement: float = Reasoning.agreement
    model_names: bool = Reasoning.model_names
    share: str | Sequence[str] = Reasoning.share
    about: str | None = Reasoning.about
    hard_share: float | None = Reasoning.hard_share
    trust: PathLike | None = Reasoning.trust
    quick: bool = False
    sheet: str | None = ReadOptions.sheet
    table: str | None = ReadOptions.table
    decimal: DecimalMark | None = ReadOptions.decimal
    date_order: DateOrder | None = ReadOptions.date_order
    encoding: str | None = ReadOptions.encoding
    header: bool = ReadOptions.header
    header_rows: int | None = ReadOptions.header_rows
    range: str | None = ReadOptions.range
    totals: Literal["keep", "drop"] | None = ReadOptions.totals
    clock: ClockUnit | None = ReadOptions.clock
    n_jobs: int | None = FitSettings.jobs
    ray: str | None = FitSettings.ray
    random_state: int | np.random.RandomState | None = FitSettings.seed

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        document(cls, FitSettings, Roles, Reasoning, ReadOptions)

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        order_by: Any = None,
        folds: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Train on any table, or its path. `y` may name a column of it. No LLM is called.

        At most one of `groups`, `order_by` and `folds` gives a value for each row, to keep groups
        in one fold, to validate on later rows, or to set the folds. `sample_weight` is how much
        each row counts. Each may instead be the name of a column of `X`.
        """
        self._job()
        keywords = self.get_params(deep=False) | {"random_state": seed_from(self.random_state)}
        settings = FitSettings.from_keywords(keywords)
        sides = {
            "groups": groups,
            "order_by": order_by,
            "folds": folds,
            "sample_weight": sample_weight,
        }
        data, classes = training_data(as_table(X, self), y, self._task, sides, self)
        return self._adopt(train(data, settings, warn), classes)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class or value. `X` is any table, its path, or one record as a dict."""
        return run_blocking(self.apredict(X))

    async def apredict(self, X: Any) -> NDArray[Any]:
        """`predict`, without blocking the event loop."""
        values = await self._values(X)
        if self._task == "regression":
            return values[:, 0]
        level = parse_threshold(self._threshold, self.model_.card.target)
        return np.asarray(self.classes_[choose_classes(values, level)])

    def run(self, X: Any, run: PathLike | None = None, *, predictions: Any = None) -> Run:
        """Predict into a run folder, for its traces and its SQL views.

        `predictions` are those of your own models, for a model fitted with `--predictions`.
        """
        return run_blocking(self.arun(X, run, predictions=predictions))

    async def arun(self, X: Any, run: PathLike | None = None, *, predictions: Any = None) -> Run:
        reader, memo = self._reader(X, predictions), Memo()
        job = replace(self._job(run, keep_run=True), quick=bool(self.quick))
        folder, _ = await run_audited(reader, job, lambda *_: None, warn)
        assert folder is not None
        keep_roles(reader, None, folder)
        warn_of_drift(reader.drifted())
        if job.quick:  # A quick row's steps are worked out when it is traced.
            Sources(folder, memo).hold(self.model_, reader.source)
        return Run(folder, memo)

    def evaluate(
        self,
        X: Any = None,
        y: Any = None,
        *,
        threshold: str | None = None,
        predictions: Any = None,
        run: PathLike | None = None,
        positive: Any = None,
        cost: tuple[float, float] | None = None,
        against: "_TabThink | PathLike | None" = None,
        by: str | None = None,
    ) -> Leaderboard:
        """Rank the model against its own pool and the usual ensembles.

        Without `X`, on the training rows, cross-fitted. Without `y`, `X` holds the target column.
        With `run`, `X` may hold just ids and labels. `cost` is that of a false positive and of a
        false negative, for the suggested threshold. `against` is another model, or its folder.
        `by` names a column, in each of whose groups the model is scored too.
        """
        return run_blocking(
            self.aevaluate(
                X,
                y,
                threshold=threshold,
                predictions=predictions,
                run=run,
                positive=positive,
                cost=cost,
                against=against,
                by=by,
            )
        )

    async def aevaluate(
        self,
        X: Any = None,
        y: Any = None,
        *,
        threshold: str | None = None,
        predictions: Any = None,
        run: PathLike | None = None,
        positive: Any = None,
        cost: tuple[float, float] | None = None,
        against: "_TabThink | PathLike | None" = None,
        by: str | None = None,
    ) -> Leaderboard:
        check_is_fitted(self)
        table = None if X is None else as_table(X, self, self.n_features_in_)
        if isinstance(against, _TabThink):
            check_is_fitted(against)
        other = against.model_ if isinstance(against, _TabThink) else against
        settings = ScoreSettings(
            self.threshold if threshold is None else str(threshold), positive, cost, by
        )
        evaluation = Evaluation(table, y, predictions, settings, against=other)
        board = await evaluate_model(self.model_, evaluation, self._job(run))
        warn_of_drift(dict(board.drift))
        return NotebookLeaderboard(**vars(board))

    def reasons(self, X: Any, n: int = 3, *, predictions: Any = None) -> pd.DataFrame:
        """Each row's prediction and the `n` columns that moved it most, as `--reasons` writes them.

        Example:
            >>> model.reasons(X_new, 2)[["prediction", "reason_1", "reason_1_effect"]]
        """
        return self._written(X, predictions, OutputSettings(reasons=n), "^reason_.*$")

    def predict_interval(
        self, X: Any, level: float = 0.9, *, predictions: Any = None
    ) -> pd.DataFrame:
        """Each row's prediction, with `low` and `high`, or the list of its `plausible` classes.

        For a share `level` of rows like those trained on, and of each class's, they hold the label.

        Example:
            >>> model.predict_interval(X_new, 0.9)[["low", "high"]]
        """
        settings = OutputSettings(interval=level)
        return self._written(X, predictions, settings, "^(low|high|plausible)$")

    def suspects(self) -> pd.DataFrame:
        """The training rows whose labels are probably wrong, as `tabthink suspects` lists them.

        Example:
            >>> model.suspects()[["row", "label", "suggested", "score"]]
        """
        check_is_fitted(self)
        return find_suspects(self.model_).to_pandas()

    def save(self, path: PathLike) -> None:
        """Write a model folder, which holds the training data. `tabthink.load` opens it."""
        check_is_fitted(self)
        if self.model_.card.exported:
            check_export_output(Path(path).expanduser(), None)
        save_model(self.model_, Path(path).expanduser())

    def export(self, path: PathLike) -> dict[str, Any]:
        """Write a model with no training row, id or label, which `tabthink.load` opens too.

        Returns what that costs on held-out rows, and what the export still holds.

        Example:
            >>> model.export("shipped")["difference"]
        """
        check_is_fitted(self)
        return export_model(self.model_, Path(path).expanduser(), warn)

    def serve(self, port: int = ServeSettings.port, **settings: Any) -> None:
        """Answer `POST /predict` until interrupted, as `tabthink serve` does, and with no LLM.

        `settings` are its other options: `host`, `token`, `max_records` and `max_bytes`.
        """
        from .serve import serve_model

        check_is_fitted(self)
        listen = ServeSettings(port, **settings)
        run_blocking(serve_model(self.model_, listen, self.threshold, print))

    def serving(
        self, port: int = ServeSettings.port, **settings: Any
    ) -> AbstractAsyncContextManager[str]:
        """`serve`, for the length of a block. It yields the address.

        Example:
            async with model.serving(port=0) as address:
                ...
        """
        from .serve import serving_model

        check_is_fitted(self)
        return serving_model(self.model_, ServeSettings(port, **settings), self.threshold)

    @property
    def created_(self) -> str | None:
        """When the model was fitted, in ISO 8601; None if an earlier release fitted it."""
        check_is_fitted(self)
        return self.model_.card.created

    @property
    def versions_(self) -> dict[str, str]:
        """The versions of tabthink, Python and the libraries with which it was fitted."""
        check_is_fitted(self)
        return dict(self.model_.card.versions)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the boosted trees' SHAP contributions."""
        check_is_fitted(self)
        model, schema = self.model_, self.model_.card.features
        if model.card.exported:
            raise AttributeError("feature_importances_ needs training rows; an export has none.")
        shares = importance(model.pool, model.training.features, schema)
        if not shares:
            raise AttributeError("feature_importances_ needs xgboost, lightgbm or catboost.")
        return np.array([shares[name] for name in model.card.given_columns])

    def __getstate__(self) -> State:
        return pickled_state(self.__dict__)

    def __setstate__(self, state: State) -> None:
        self.__dict__.update(unpickled_attributes(state))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _adopt(self, model: FittedModel, classes: NDArray[Any] | None) -> Self:
        names = model.card.given_columns
        self.model_: FittedModel = model
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if model.card.features.named:
            self.feature_names_in_ = np.array(names, object)
        if classes is not None:
            self.classes_ = classes
        return self

    @property
    def _threshold(self) -> str | None:
        return self.model_.card.threshold_in_use(self.threshold)

    def _job(self, run: PathLike | None = None, *, keep_run: bool = False) -> JobSettings:
        run = None if run is None else Path(run).expanduser()
        reasoning = Reasoning.from_keywords(vars(self))
        if self.llm is None:  # So that `llm=None` alone takes the LLM away.
            reasoning = replace(reasoning, share=(), about=None, trust=None)
        return JobSettings(
            reasoning, self.llm, run, keep_run=keep_run, jobs=self.n_jobs, ray=self.ray
        ).near(self.threshold)

    def _written(
        self, X: Any, predictions: Any, settings: OutputSettings, columns: str
    ) -> pd.DataFrame:
        """The prediction and some more of the columns that `predict` would write."""
        reader, parts = self._reader(X, predictions), []
        output = Output(reader, replace(settings, threshold=self.threshold))

        def deliver(rows: NewRows, record: pl.DataFrame) -> None:
            parts.append(output.frame(rows, record))

        run_blocking(run_audited(reader, self._job(), deliver, warn))
        warn_of_drift(reader.drifted())
        frame = pl.concat(parts).select("prediction", columns).to_pandas()
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame

    def _reader(self, X: Any, predictions: Any) -> BatchReader:
        check_is_fitted(self)
        if isinstance(X, Mapping) and not any(map(is_list_like, X.values())):
            X = [X]  # One record.
        table = as_table(X, self, self.n_features_in_)
        return BatchReader(self.model_, table, warn, predictions=predictions, watch=False)

    async def _values(self, X: Any) -> Floats:
        reader, job = self._reader(X, None), replace(self._job(), quick=bool(self.quick))
        parts: list[Floats] = []

        def deliver(_: NewRows, record: pl.DataFrame) -> None:
            parts.append(record["values"].to_numpy())

        await run_audited(reader, job, deliver, warn)
        warn_of_drift(reader.drifted())
        return np.concatenate(parts)


class TabThinkClassifier(ClassifierMixin, _TabThink):  # type: ignore[misc]
    """A pool of tabular models, combined for each row in four traced steps.

    Args:
        {settings}
        types: For some columns' names: 'number', 'category', 'text' or 'date'.
        quick: Let a few cheap models decide the rows that they are sure of.
        llm: The LLM that votes on the hard rows. Its calls are journalled in a run folder.

    Example:
        >>> model = TabThinkClassifier("fast", metric="auc").fit(X, y)
        >>> model.predict_proba(X_new)
    """

    _task = "classification"

    def predict_proba(self, X: Any) -> Floats:
        """[rows, classes] probabilities, in the order of `classes_`."""
        return run_blocking(self.apredict_proba(X))

    async def apredict_proba(self, X: Any) -> Floats:
        """`predict_proba`, without blocking the event loop."""
        return await self._values(X)


class TabThinkRegressor(RegressorMixin, _TabThink):  # type: ignore[misc]
    """A pool of tabular models for a numeric target, combined for each row in four traced steps.

    Args:
        {settings}
        types: For some columns' names: 'number', 'category', 'text' or 'date'.
        quick: Let a few cheap models decide the rows that they are sure of.
        llm: The LLM that votes on the hard rows. Its calls are journalled in a run folder.

    Example:
        >>> TabThinkRegressor("fast", metric="mae").fit(X, y).predict(X_new)
    """

    _task = "regression"


def load(path: PathLike, *, llm: LLM | None = None) -> TabThinkClassifier | TabThinkRegressor:
    """Open the model folder at `path`, which `save`, `export` or `tabthink fit` wrote.

    `llm` decides the hard rows; a folder never stores one.

    Example:
        >>> load("model").predict(X_new)
    """
    model = load_model(Path(path).expanduser())
    card = model.card
    kind = TabThinkClassifier if card.target.task == "classification" else TabThinkRegressor
    own = [member.name for member in card.members if not member.brought]
    own = [name for name in own if name != RECENT_LEVEL]
    estimator = kind(
        card.preset,
        models=own or "none",
        metric=card.metric,
        positive=None if card.positive is None else card.positive_label,
        threshold=card.threshold,
        monotone=card.monotone or None,
        gap=card.gap,
        series=card.series.columns if card.series else (),
        n_neighbors=card.neighbors,
        distance=card.space.distance,
        id=card.id_column,
        embed=next((column.encoder or None for column in card.features.texts), None),
        llm=llm,
        random_state=card.seed,
    )
    return estimator._adopt(model, class_labels(card.target, card.text_file))
