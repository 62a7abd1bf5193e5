"""The answer to one question with all that lies behind it, and how a run keeps it."""

from pathlib import Path
from typing import Any, Literal

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...store.base.errors import InputError
from ...store.runs.journal import Usage
from ...store.runs.run_folder import RunFolder
from ..sql.query import Query

Status = Literal["agreed", "disagreed", "sql_only", "unanswerable"]
NodeName = Literal["build_table", "answer_from_table", "write_request", "run_sql", "verify"]
SHOWN_ROWS = 50


class AnswerStep(BaseModel):
    """What one node of the query graph did."""

    name: NodeName
    summary: str
    call: str | None = None
    """The key of its LLM request in the journal."""


class Passage(BaseModel):
    """The words behind one cell; the fields are those of a built table's `cells`."""

    row: int
    column: str
    value: str | None
    mark: str
    source_id: str | None
    start: int | None
    end: int | None
    passage: str | None
    passage_start: int | None


class Answer(BaseModel):
    """What `ask` returns."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    question: str
    answer: Any = None
    """SQL's answer; None if the question is unanswerable, or no row had a value to give."""
    status: Status
    reason: str | None = None
    """Why the status is `unanswerable` or `sql_only`."""
    llm_answer: Any = None
    complete: bool = True
    """False if part of the text is missing from the table."""
    warnings: list[str] = []
    reading: str = Field(default="", repr=False)
    """How the source was read."""
    request: Query | None = Field(default=None, repr=False)
    words: str | None = None
    """The request in plain words."""
    sql: str | None = None
    parameters: list[Any] = []
    basis: str | None = None
    """What the answer rests on, as in "312 rows, one for each text; 17 distinct names"."""
    matched: int = Field(default=0, repr=False)
    unknown: int = Field(default=0, repr=False)
    """How many rows were left out because a cell that the request needs is empty."""
    row_numbers: list[int] = Field(default=[], repr=False)
    """The first SHOWN_ROWS rows behind the answer, from 0."""
    rows: list[dict[str, Any]] = Field(default=[], repr=False)
    passages: list[Passage] = Field(default=[], repr=False)
    steps: list[AnswerStep] = Field(default=[], repr=False)
    number: int = Field(default=0, repr=False)
    """Its place among the run's questions, for `trace --row`."""
    run: Path | None = Field(default=None, repr=False)
    out: Path | None = Field(default=None, repr=False)
    usage: Usage | None = Field(default=None, repr=False)
    """The whole run's totals when the question was answered."""
    frame: pl.DataFrame | None = Field(default=None, repr=False, exclude=True)
    """The whole result; after a deletion or an update, the new table. A run does not keep it."""

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def answer_numbers(run: RunFolder) -> dict[str, int]:
    """The number of each question that a run has seen."""
    return {question: at for at, question in enumerate(run.read_json("questions.json") or [])}


def write_answer(run: RunFolder, answer: Answer) -> None:
    run.write_json(f"answers/{answer.number}.json", answer.to_json())


def read_answers(run: RunFolder) -> list[Answer]:
    """The latest answer to each question of a run, in the order of asking."""
    stored = (run.read_json(f"answers/{number}.json") for number in answer_numbers(run).values())
    try:
        return [Answer.model_validate(answer) for answer in stored if answer is not None]
    except ValidationError as error:
        raise InputError(
            f"The run folder {run.path} is damaged: an answer is unreadable."
        ) from error
