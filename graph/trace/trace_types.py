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
    trusted: list[float]
    """The models' predictions under the weights of step 1."""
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
    """The statistical result, after an LLM or a vote has had its say."""


class Reason(BaseModel):
    text: str
    effect: float
    """In log-odds, or in the target's units."""


class Interval(BaseModel):
    level: float
    low: float | None = None
    high: float | None = None
    plausible: list[Label] | None = None


class RowTrace(BaseModel):
    row: int
    id: str | None
    target: str
    classes: list[Label] | None
    prediction: Label
    statistical_prediction: Label
    label: Label | None
    hard: bool
    agreement: float | None
    """The largest share of the models that chose one class."""
    spread: float | None
    """For regression: the mean distance of their values from their mean."""
    hard_share: float | None = None
    """If set, the least sure of this share of the rows are hard, whatever the models' agreement."""
    decided_by: str
    threshold: str | None
    """A --threshold that the latest command applied to the output file, after these steps."""
    written: Label
    """The prediction after that threshold."""
    steps: tuple[FilterModels, DetectOutliers, SelectModels, Predict]
    path: Literal["full", "quick"] = "full"
    """A quick row's steps are worked out afterwards, and did not decide it."""
    first_stage: dict[str, float] = {}
    """For a quick row: the models that decided it, and their weights."""
    interval: Interval | None = None
    reasons: list[Reason] = []
    """The columns that moved the result most, while the model and the data are at hand."""

    def to_json(self) -> dict[str, Any]:
        return self.model_dump()
