"""The settings of a fit, checked before any work."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from ...store.base.errors import InputError
from ...store.base.settings import Option, Settings
from ...store.base.wording import option_name
from ...tools.neighbors import Distance
from ...tools.pool.presets import PresetName
from ...tools.pool.registry import resolve_models

Direction = Literal["up", "down"]


@dataclass(frozen=True, kw_only=True)
class WorkerSettings(Settings):
    jobs: Annotated[
        int | None, Option("Cores to use; by default, all. -2 leaves one free.", "N", "Workers")
    ] = None
    ray: Annotated[
        str | None,
        Option("Compute on a Ray cluster: HOST:PORT, auto or local.", "ADDRESS", "Workers"),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.jobs == 0:
            raise InputError(f"Cannot use {option_name('jobs', 0)}. Give -1 for every core.")


@dataclass(frozen=True)
class FitSettings(WorkerSettings):
    preset: Annotated[PresetName, Option("How much work to put in.")] = "default"
    models: Annotated[
        Any, Option("The pool, in place of the preset's.", "A,B|none", "Method", typed=str | None)
    ] = None
    """Names, and in Python (name, estimator) pairs too."""
    metric: Annotated[
        str | None,
        Option(
            "accuracy (default), balanced_accuracy, f1, auc, pr_auc, log_loss; "
            "rmse (default), mae, rmsle.",
            "NAME",
        ),
    ] = None
    time_limit: Annotated[
        float | None, Option("Seconds for the whole fit.", "S", gt=0, allow_inf_nan=False)
    ] = None
    seed: Annotated[
        int, Option("Seeds the folds and the models.", "N", "Method", ge=0, lt=2**32)
    ] = 0
    neighbors: Annotated[int, Option("Neighbours for each row.", "K", "Method", ge=1, le=200)] = 10
    distance: Annotated[Distance, Option("The distance between rows.", None, "Method")] = (
        "manhattan"
    )
    search: Annotated[
        Literal["auto", "exact", "approximate"],
        Option("The neighbour search; auto is exact up to 200,000 rows.", None, "Method"),
    ] = "auto"
    started: float = field(default_factory=time.monotonic, compare=False)
    """When the time limit began to run."""

    def __post_init__(self) -> None:
        super().__post_init__()
        resolve_models(self.preset, self.models)


def _column(help: str) -> Option:
    return Option(help, "COL", "Columns")


@dataclass(frozen=True)
class Roles(Settings):
    """The columns that are not features, and those that must be."""

    id: Annotated[str | None, _column("The key, carried into every output.")] = None
    drop: Annotated[Sequence[str], _column("Leave out a column; repeatable.")] = ()
    use: Annotated[Sequence[str], _column("Keep a column that would be left out; repeatable.")] = ()
    type: Annotated[
        Sequence[str],
        Option(
            "Read a column as number, category, text or date; repeatable.", "COL=TYPE", "Columns"
        ),
    ] = ()
    embed: Annotated[
        str | None,
        Option("A sentence encoder for the text: a name or a folder.", "MODEL", "Columns"),
    ] = None
    group: Annotated[str | None, _column("Keep rows with the same value in one fold.")] = None
    order_by: Annotated[str | None, _column("Validate on later rows, by a date or number.")] = None
    series: Annotated[
        Sequence[str],
        _column("Names a series in time, whose recent level is then used; repeatable."),
    ] = ()
    fold_column: Annotated[str | None, _column("Your own folds.")] = None
    gap: Annotated[
        float,
        Option(
            "Keep validation this far ahead of training, in the order's units or in days.",
            "N",
            "Columns",
            ge=0,
            allow_inf_nan=False,
        ),
    ] = 0.0
    weight: Annotated[
        str | None, _column("How much each row counts, in training and in scores.")
    ] = None
    positive: Annotated[
        Any,
        Option(
            "The class that F1 and PR AUC are about; by default, the rarer of two.",
            "CLASS",
            typed=str | None,
        ),
    ] = None
    threshold: Annotated[
        str | None,
        Option("Predict CLASS wherever its probability reaches P. The model keeps it.", "CLASS=P"),
    ] = None
    monotone: Annotated[
        Sequence[str],
        Option(
            "As this column rises, the value or the positive class's probability moves only up, or "
            "only down; repeatable.",
            "COL=up|down",
            "Columns",
        ),
    ] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        for given, (name, direction) in zip(self.monotone, self.directions, strict=True):
            if not name or direction not in ("up", "down"):
                raise InputError(
                    f"{option_name('monotone')} takes a column and up or down, as in income=up. "
                    f"Got {given!r}."
                )
        if sum(name is not None for name in (self.group, self.order_by, self.fold_column)) > 1:
            raise InputError("Give only one of --group, --order-by and --fold-column.")
        if self.gap and self.order_by is None:
            raise InputError(f"{option_name('gap', self.gap)} needs {option_name('order_by')}.")
        if self.series and self.order_by is None:
            raise InputError(f"{option_name('series')} needs {option_name('order_by')}.")
        for name, kind in self.types.items():
            if not name or kind not in ("number", "category", "text", "date"):
                raise InputError(
                    f"{option_name('type')} takes a column and its type: number, category, text or "
                    f"date, as in zip=category. Got {f'{name}={kind}'.removeprefix('=')!r}."
                )

    @property
    def types(self) -> dict[str, Any]:
        return {name: kind for name, _, kind in (given.rpartition("=") for given in self.type)}

    @property
    def directions(self) -> list[tuple[str, Any]]:
        return [given.rpartition("=")[::2] for given in self.monotone]

    @property
    def encoder(self) -> str:
        """A folder by its full path, so that the model finds it from anywhere."""
        folder = Path(self.embed or "").expanduser()
        return str(folder.resolve()) if self.embed and folder.is_dir() else self.embed or ""
