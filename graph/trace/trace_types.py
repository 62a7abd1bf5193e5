"""What a row's trace holds. `trace --row --json` prints a RowTrace."""

from typing import Any, Literal

from pydantic import BaseModel

Label = bool | int | float | str


class LLMStep(BaseModel):
    """The same step as an LLM took it."""

    kept: list[str] | list[int] | None
    """The models that it chose, or in step 2 the ranks of the neighbours that it kept."""
    reason: str
    cause: str | None
    """Why the step failed, if it did."""
    attempts: list[dict[str, Any]]
    """The journal's entries: prompt, reply, tokens, seconds and cause."""
    shared: list[str] = []
    """The columns whose cells, of the row and its nearest neighbours, this step sent."""
    vote: Label | None = None
    weight: float | None = None
    """Under `trust`, in step 4: the LLM's answer, and what it counted for."""


class Step(BaseModel):
    query: str
    """The SQL that gives this step's evidence."""
    effect: bool
    """Whether the statistical reasoner's step changed anything for this row."""
    llm: LLMStep | None


class TrustedModel(BaseModel):
    model: str
    training_score: float | None
    validation_score: float | None
    weight: float


class FilterModels(Step):
    name: Literal["filter_models"] = "filter_models"
    metric: str
    positive: str | None = None
    """The class that F1 and PR AUC are of."""
    models: list[TrustedModel]


class Neighbor(BaseModel):
    rank: int
    training_row: int
    """From 0, among the rows of the training file."""
    line: int
    id: str | None
    distance: float
    label: Label
    predictions: list[Label]
    """One for each model, as are the next two."""
    right: list[bool]
    support: list[float] | None
    """The probability that the model gave the true class."""
    outlier: bool
    weight: float


class DetectOutliers(Step):
    name: Literal["detect_outliers"] = "detect_outliers"
    discount: float
    tolerance: float | None
    class_shares: list[float] | None = None
    """A model is right about a rarer class once it finds that class likelier than its share."""
    neighbors: list[Neighbor]


class SelectedModel(BaseModel):
    model: str
    competence: float
    weight: float
    prediction: Label
    values: list[float]
    """Its probabilities for this row, or its one value."""


class SelectModels(Step):
    name: Literal["select_models"] = "select_models"
    sharpness: float
    models: list[SelectedModel]


class Predict(Step):
    """Each list is a probability for each class, or one value."""

    name: Literal["predict"] = "predict"
    average: list[float]
    """Of the models' predictions."""
    trusted: list[float]
    """Under the weights of step 1."""
    selected: list[float]
    """Under the weights of step 3."""
    local: list[float]
    """The neighbours' vote, or their mean residual."""
    blend: float
    moves: dict[str, list[float]] = {}
    """What the `pool`, the neighbours' `vote` and their `errors` then add: to the log of each
    probability, or to the value. Empty where folds did not confirm a learned step."""
    after_moves: dict[str, list[float]] = {}
    """The result after each of those in turn."""
    class_weights: list[float] | None
    floor: float | None = None
    """For regression: a result below it is raised to it."""
    statistical: list[float]
    final: list[float]
    """After an LLM or a vote has had its say; for a quick row, the first stage's result."""


class Reason(BaseModel):
    text: str
    effect: float
    """In log-odds, or in the target's units."""


class Interval(BaseModel):
    level: float
    low: float | None = None
    high: float | None = None
    plausible: list[Label] | None = None


class RowResult(BaseModel):
    """What the run decided of one row. It stands alone if the row's steps cannot be had."""

    row: int
    id: str | None
    target: str
    classes: list[Label] | None
    prediction: Label
    threshold: str | None
    """A --threshold that the latest command applied to the output file, after the steps."""
    written: Label
    """The prediction after that threshold."""
    probability: float | None = None
    """That of the class which was written."""
    label: Label | None
    error: float | None = None
    wrong: bool | None = None
    tolerance: float | None = None
    """For regression: the error beyond which a prediction is wrong."""
    decided_by: str
    path: Literal["full", "quick"] = "full"
    """A quick row's steps are worked out afterwards, and did not decide it."""
    first_stage: dict[str, float] = {}
    """For a quick row: the models that decided it, and their weights."""
    note: str | None = None
    """Why there are no steps."""

    def to_json(self) -> dict[str, Any]:
        return self.model_dump()


class RowTrace(RowResult):
    statistical_prediction: Label
    statistical_written: Label
    """What the statistical reasoner would have written, under the threshold."""
    vote: Label | None = None
    """The answer of the LLM, or of the models' vote."""
    vote_weight: float | None = None
    """What an audit lets an LLM's vote count for. None if its answer stands."""
    swapped: bool = False
    """Whether the vote's class changed places with the likeliest, which undoes calibration."""
    overruled: bool = False
    """Whether the vote changed what was written."""
    hard: bool
    mixture_only: bool = False
    """Whether the model is an export or is monotone, so that steps 2 to 4 heed no neighbour."""
    replayed: bool = False
    """Whether the run left the gate and the steps out, so that they were worked out afterwards."""
    agreement: float | None
    """The largest share of the models that chose one class."""
    spread: float | None
    """For regression: the mean distance of their values from their mean."""
    hard_share: float | None = None
    """If set, the least sure of this share of the rows are hard, whatever the models' agreement."""
    steps: tuple[FilterModels, DetectOutliers, SelectModels, Predict]
    interval: Interval | None = None
    reasons: list[Reason] = []
    """The columns that moved the result most, while the model and the data are at hand."""
