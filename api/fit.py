"""`tabthink fit`: from a file to a model folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..graph.fit.model import save_model
from ..graph.fit.settings import FitSettings, Roles
from ..graph.fit.training import train
from ..graph.fit.training_data import read_training_data
from ..store.base.arrays import Task
from ..store.base.events import Listener, Notice
from ..store.model_folder import check_model_output
from ..store.tables.names import normalize_name
from ..store.tables.options import DEFAULT_OPTIONS, ReadOptions
from ..store.tables.source import open_table
from ..tools.reasons import importance


@dataclass(frozen=True)
class FitInput:
    data: Path
    target: str
    task: Task | None = None
    roles: Roles = Roles()  # noqa: RUF009
    predictions: Path | None = None
    reading: ReadOptions = DEFAULT_OPTIONS


def fit(given: FitInput, out: Path, settings: FitSettings, listener: Listener) -> dict[str, Any]:
    """Fit and save a model, and return what `fit --json` prints.

    Keys:
        copies: How many rows repeat an earlier one, and so share its fold.
        columns: How each feature was read.
        left_out: The columns that are no feature, each with the reason.
        positive_record: How the positive class fared in validation.
        group: The column whose equal values share a fold, given or found.
        target_form: For regression: `plain`, `poisson` or `log`.
        validation_score: The whole reasoner's, in the `metric`.
        constant_score: That of one prediction for all rows.
        lean: The `share` of the weight that was moved to the best `model`, if any was.
        models: Each model's scores and weight.
        failures: The models that failed, and were left out.
        strengths: What was fitted for steps 2 to 4.
        quick: The first stage of `--quick`.
        importance: Each column's share of the boosted trees' SHAP contributions.
        created: When it was fitted. `versions` has those of the libraries.
    """
    check_model_output(out, (given.data, given.predictions))
    source = open_table(given.data, given.reading, listener)
    source.find(given.target)
    predictions = None
    if given.predictions is not None:
        options = ReadOptions(decimal=given.reading.decimal)
        predictions = open_table(given.predictions, options, listener).read()
    data = read_training_data(
        source.read(), given.target, given.task, given.roles, predictions, listener
    )
    if data.id_column is not None and normalize_name(data.id_column) in (
        "row",
        "prediction",
        "hard",
        "decided_by",
    ):
        text = f"`predict` writes a column {data.id_column!r} of its own, so it will need --select."
        listener(Notice(text, "warning"))
    model = train(data, settings, listener)
    save_model(model, out)
    card = model.card
    return {
        "model": str(out),
        "rows": len(data.about),
        "copies": data.copies,
        "target": card.target.name,
        "task": card.target.task,
        "classes": list(card.target.classes),
        "columns": {column.name: column.reading for column in card.features.columns},
        "left_out": card.features.left_out,
        "metric": card.metric,
        "positive": card.positive_label,
        "positive_record": card.positive_record and card.positive_record.model_dump(),
        "threshold": card.threshold,
        "monotone": card.monotone,
        "created": card.created,
        "versions": card.versions,
        "group": card.group_column,
        "weight": card.weight_column,
        "target_form": card.target_form if card.target.task == "regression" else None,
        "validation_score": card.validation_score,
        "constant_score": card.constant_score,
        "lean": card.lean and {"model": card.names[card.lean.model], "share": card.lean.share},
        "models": [
            member.model_dump() | {"weight": weight}
            for member, weight in zip(card.members, card.strengths.weights, strict=True)
        ],
        "failures": card.failures,
        "strengths": card.strengths.model_dump(exclude={"weights"}),
        "quick": card.first_stage and card.first_stage.model_dump(),
        "importance": importance(model.pool, data.features, card.features),
    }
