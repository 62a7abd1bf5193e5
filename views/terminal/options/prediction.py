"""The options of fitting and predicting. Heavy modules are imported only when they are used."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from .groups import option, split_list

if TYPE_CHECKING:
    from ....agents.reasoners.reasoner import Reasoning
    from ....graph.fit.training_data import Roles
    from ....graph.predict.output import OutputSettings

PredictionsOption = Annotated[
    Path | None, option("Your own models' predictions, joined on the id column.", "FILE")
]


@dataclass(frozen=True)
class FitOptions:
    preset: Annotated[
        Literal["fast", "default", "best", "paper"], option("How much work to put in.")
    ] = "default"
    metric: Annotated[
        str | None,
        option(
            "accuracy (default), balanced_accuracy, f1, auc, log_loss; rmse (default), mae.", "NAME"
        ),
    ] = None
    time_limit: Annotated[float | None, option("Seconds for the whole fit.", "S")] = None
    models: Annotated[
        str | None, option("The pool, in place of the preset's.", "A,B|none", "Method")
    ] = None
    neighbors: Annotated[int, option("Neighbours for each row.", "K", "Method")] = 10
    distance: Annotated[
        Literal["manhattan", "euclidean", "cosine"], option("Between rows.", None, "Method")
    ] = "manhattan"
    search: Annotated[
        Literal["auto", "exact", "approximate"],
        option("The neighbour search; auto is exact up to 200,000 rows.", None, "Method"),
    ] = "auto"
    seed: Annotated[int, option("Seeds the folds and the models.", "N", "Method")] = 0


@dataclass(frozen=True)
class ColumnOptions:
    id: Annotated[str | None, option("The key, carried into every output.", "COL", "Columns")] = (
        None
    )
    drop: Annotated[
        list[str] | None, option("Leave out a column; repeatable.", "COL", "Columns")
    ] = None
    use: Annotated[
        list[str] | None,
        option("Keep a column that would be left out; repeatable.", "COL", "Columns"),
    ] = None
    group: Annotated[
        str | None, option("Keep rows with the same value in one fold.", "COL", "Columns")
    ] = None
    order_by: Annotated[
        str | None, option("Validate on later rows, by a date or number.", "COL", "Columns")
    ] = None
    fold_column: Annotated[str | None, option("Your own folds.", "COL", "Columns")] = None

    def settings(self) -> "Roles":
        from ....graph.fit.training_data import Roles

        return Roles(**{name: value for name, value in asdict(self).items() if value is not None})


@dataclass(frozen=True)
class OutputOptions:
    keep: Annotated[list[str] | None, option("Copy a column to the output; repeatable.", "COL")] = (
        None
    )
    select: Annotated[
        str | None, option("Write exactly these columns; NAME=COLUMN renames.", "A,B=prediction")
    ] = None
    threshold: Annotated[
        str | None, option("Predict CLASS wherever its probability reaches P.", "CLASS=P")
    ] = None
    reasons: Annotated[int, option("Write the N columns that moved each score most.", "N")] = 0

    def settings(self) -> "OutputSettings":
        from ....graph.predict.output import OutputSettings

        return OutputSettings(
            self.keep or (), split_list(self.select), self.threshold, self.reasons
        )


@dataclass(frozen=True)
class ReasoningOptions:
    mode: Annotated[
        Literal["steps", "single", "plain"],
        option(
            "A call for each step, one prompt with the steps, or one without.", None, "Reasoning"
        ),
    ] = "steps"
    agreement: Annotated[
        float,
        option("A row is hard when a smaller share of the models agree.", "SHARE", "Reasoning"),
    ] = 0.75
    model_names: Annotated[
        bool,
        typer.Option(
            "--model-names", help="Tell the LLM the models' names.", rich_help_panel="Reasoning"
        ),
    ] = False

    def settings(self) -> "Reasoning":
        from ....agents.reasoners.reasoner import Reasoning

        return Reasoning(**asdict(self))


@dataclass(frozen=True)
class WorkerOptions:
    jobs: Annotated[int | None, option("Cores to use; by default, all.", "N", "Workers")] = None
    ray: Annotated[
        str | None,
        option("Compute on a Ray cluster: HOST:PORT, auto or local.", "ADDRESS", "Workers"),
    ] = None
