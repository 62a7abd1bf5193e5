"""The requests of the LLM reasoner: CoT² as four calls, as one, and without its steps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...store.base.arrays import Floats, Ints
from ...tools.evidence import ModelScores
from ..llm.prompt import Prompt
from . import replies
from .briefing import Briefing
from .replies import CLOSING, Allowed, Picked, Predicted
from .shared_cells import MOST_NEIGHBORS, Cells

TEMPERATURE = 0.2
# Of more classes than this, a prompt with shared cells names the likeliest and the neighbours'.
_MOST_CLASSES = 30

_STEPS = """Reason briefly, in four steps:
1. Trust the models that score well and do not overfit.
2. Drop outliers: neighbors that most trusted models get wrong.
3. Find which models do best on the other neighbors.
4. Decide from those neighbors' labels and the predictions of the models from 1 and 3."""


@dataclass(frozen=True)
class RowEvidence:
    """What one step may see of one row. Whatever an earlier step dropped is NaN."""

    labels: Floats
    """[k]"""
    predicted: Floats
    """[k, models]"""
    target: Floats
    """[models]: their class indices or values for the row itself."""
    positions: Ints
    """[k]: where the neighbours stand among the training rows."""
    cells: Cells = ()
    statistical: Floats | None = None
    """With shared cells: the statistical reasoner's probabilities, or its value."""

    @property
    def neighbors(self) -> list[int]:
        return list(np.flatnonzero(~np.isnan(self.labels)).tolist())

    @property
    def models(self) -> list[int]:
        """Those whose record on the neighbours was fetched."""
        return list(np.flatnonzero(~np.isnan(self.predicted).all(axis=0)).tolist())


def filter_models(briefing: Briefing, scores: ModelScores) -> Prompt[Picked]:
    return _models_request(
        "filter_models",
        briefing,
        "Several models were trained on one table.",
        _score_table(briefing, scores),
        "Choose the models to trust: those that do well on validation rows. Leave out any that "
        "clearly underfits, or overfits at the cost of its validation score.",
    )


def detect_outliers(briefing: Briefing, row: RowEvidence) -> Prompt[Picked]:
    name, errors = _errors(briefing, row, axis=1)
    header, *lines = _neighbor_table(briefing, row)
    how = "get wrong" if briefing.classes else "miss by far more than they miss the others"
    prompt = _join(
        briefing.task(row.labels, row.predicted),
        "A target's neighbors, nearest first, with true labels and trusted models' predictions:",
        f"{header}|{name}",
        *(f"{line}|{error}" for line, error in zip(lines, errors, strict=True)),
        *_shared(briefing, row),
        f"List the outliers, if any: neighbors that most of these models {how}.",
        _shape('"outliers": [neighbor numbers]'),
    )
    parse = partial(replies.read_outliers, present=row.neighbors)
    schema = replies.outliers_schema(len(row.labels))
    return Prompt("detect_outliers", prompt, parse, schema=schema, temperature=TEMPERATURE)


def select_models(briefing: Briefing, row: RowEvidence) -> Prompt[Picked]:
    name, errors = _errors(briefing, row, axis=0)
    return _models_request(
        "select_models",
        briefing,
        briefing.task(row.labels, row.predicted),
        "A target's reliable neighbors, nearest first, with true labels and models' predictions:",
        *_neighbor_table(briefing, row),
        _line(name, "", *errors),
        "Choose the models that do best in this neighborhood.",
    )


def predict(
    briefing: Briefing, row: RowEvidence, trusted: Sequence[int], selected: Sequence[int]
) -> Prompt[Predicted]:
    def predictions(models: Sequence[int]) -> str:
        return ", ".join(f"{briefing.models[m]}={briefing.value(row.target[m])}" for m in models)

    labels, shown = row.labels[row.neighbors], row.target[[*trusted, *selected]]
    prompt = _join(
        briefing.task(labels, shown),
        "Labels of the target's reliable neighbors, nearest first: "
        + (", ".join(map(briefing.value, labels)) or "none"),
        f"Predictions for the target by the models that do best near it: {predictions(selected)}",
        f"By the models that do best overall: {predictions(trusted)}",
        *_shared(briefing, row, deciding=True),
        "Weigh the neighbors and the models, and predict the target's label.",
        _shape(f'"prediction": <{_answer(briefing)}>'),
    )
    parse = partial(replies.read_prediction, allowed=_allowed(briefing, labels, shown))
    schema = replies.prediction_schema(briefing.classes)
    return Prompt("predict", prompt, parse, schema=schema, temperature=TEMPERATURE)


def all_at_once(
    briefing: Briefing, scores: ModelScores, row: RowEvidence, with_steps: bool
) -> Prompt[Predicted]:
    """The whole context in one prompt: mode `single`, or `plain` without the steps."""
    models = range(len(briefing.models))
    prompt = _join(
        briefing.task(row.labels, row.predicted, row.target),
        _score_table(briefing, scores),
        "The target's neighbors, nearest first, with true labels and models' predictions:",
        *_neighbor_table(briefing, row, models),
        _line("target", "?", *map(briefing.value, row.target)),
        *_shared(briefing, row, deciding=True),
        _STEPS if with_steps else "Predict the target's label.",
        f'End with the sentence "{CLOSING} <{_answer(briefing)}>".',
    )
    allowed = _allowed(briefing, row.labels[row.neighbors], row.target)
    return Prompt(
        "predict",
        prompt,
        partial(replies.read_closing, allowed=allowed),
        temperature=TEMPERATURE,
        expected_tokens=300 if with_steps else 120,
    )


def _shared(briefing: Briefing, row: RowEvidence, deciding: bool = False) -> list[str]:
    """The lines that shared columns add to a prompt."""
    if (sharing := briefing.sharing) is None or row.statistical is None:
        return []
    nearest = row.neighbors[:MOST_NEIGHBORS]
    kind = "class" if briefing.classes else "label"
    headed = [
        (f"neighbor {n + 1}, {kind} {briefing.value(row.labels[n])}", int(row.positions[n]))
        for n in nearest
    ]
    likeliest = np.argsort(-row.statistical, kind="stable")[: briefing.classes][:_MOST_CLASSES]
    named = sorted(map(int, {*likeliest, *row.labels[nearest]})) if briefing.classes else []
    lines = [*sharing.task(named), *sharing.block(row.cells, headed)]
    if not deciding:
        return lines
    chances = (f"class {c}: {row.statistical[c]:.0%}" for c in sorted(likeliest))
    result = ", ".join(chances) or briefing.value(row.statistical[0])
    return [
        *lines,
        f"A statistical reasoner, which combines the models, gives the target: {result}",
        "Read the target's cells yourself, and overrule the models where the cells say otherwise."
        + (" Answer with a class's number, not its name." if briefing.classes else ""),
    ]


def _models_request(step: str, briefing: Briefing, *lines: str) -> Prompt[Picked]:
    return Prompt(
        step,
        _join(*lines, _shape('"models": [quoted names]')),
        partial(replies.read_models, models=briefing.models),
        schema=replies.models_schema(briefing.models),
        temperature=TEMPERATURE,
    )


def _score_table(briefing: Briefing, scores: ModelScores) -> str:
    better = "higher" if briefing.metric.higher_is_better else "lower"
    rows = zip(briefing.models, scores.training, scores.validation, strict=True)
    return _join(
        f"Models' {briefing.metric.title} ({better} is better):",
        "model|training|validation",
        *(_line(name, *map(briefing.score, pair)) for name, *pair in rows),
    )


def _neighbor_table(
    briefing: Briefing, row: RowEvidence, models: Iterable[int] | None = None
) -> list[str]:
    models = list(row.models if models is None else models)
    values = np.column_stack([row.labels, row.predicted[:, models]]).tolist()
    return [
        _line("neighbor", "label", *(briefing.models[model] for model in models)),
        *(_line(str(n + 1), *map(briefing.value, values[n])) for n in row.neighbors),
    ]


def _errors(briefing: Briefing, row: RowEvidence, axis: int) -> tuple[str, list[str]]:
    """Totals for each neighbour (axis 1) or model (axis 0), since LLMs count badly."""
    errors = np.abs(row.predicted - row.labels[:, None])[np.ix_(row.neighbors, row.models)]
    if briefing.classes:
        return "wrong", [str(count) for count in np.count_nonzero(errors, axis=axis)]
    return "mean error", [briefing.value(error) for error in errors.mean(axis=axis)]


def _allowed(briefing: Briefing, *evidence: Floats) -> Allowed:
    if briefing.classes:
        return Allowed(0, briefing.classes - 1, whole=True)
    values = np.concatenate(evidence)
    low, high = float(values.min()), float(values.max())
    margin = max(high - low, briefing.scale)
    return Allowed(low - margin, high + margin, whole=False)


def _answer(briefing: Briefing) -> str:
    return "class number" if briefing.classes else "number"


def _shape(choice: str) -> str:
    return f'Reply in JSON: {{"reason": <why, in a sentence>, {choice}}}'


def _line(*cells: str) -> str:
    return "|".join(cells)


def _join(*lines: str) -> str:
    return "\n".join(lines)
