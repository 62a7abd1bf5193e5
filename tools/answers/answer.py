"""The answer to one question with all that lies behind it, and how a run keeps it."""

import json
import re
from datetime import date
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...store.base.errors import InputError
from ...store.files.database import quote_text
from ...store.files.manifest import Format, digest
from ...store.notes import Note
from ...store.runs.journal import Usage
from ...store.runs.run_folder import RunFolder
from ...store.text.built_table import FIRST_IN_A_RUN
from ...store.text.columns import SOURCE_ID, ColumnSpec
from ...store.text.learning import Learning
from ...store.text.run_tables import read_run_tables, table_folders
from ..sql.checks.check import Check
from ..sql.query import CHANGE_KINDS, Query
from ..sql.result import CellInterval
from .agreement import compare_stored
from .comparison import SideBySide
from .matching import Difference

Status = Literal["agreed", "disagreed", "sql_only", "unanswerable"]
NodeName = Literal[
    "plan_table",
    "build_table",
    "answer_from_table",
    "write_request",
    "run_sql",
    "check_query",
    "verify",
    "explore",
    "try_readings",
    "ask_checker",
]
SHOWN_ROWS = 50
_ROWS, _HASHED_AT_ONCE = "(rows)", 10_000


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
    page: int | None = None
    ocr: bool | None = None
    probability: float | None = None


class Definition(BaseModel):
    """What the LLM was asked to put in a column."""

    name: str
    type: str
    description: str
    values: list[str]
    scope: str
    """For an added column, the text and the rows that were read."""
    predicted: int = 0
    """How many of its cells a local model filled."""
    learning: Learning | None = None
    """How that model learnt, and what was shown of it."""

    @classmethod
    def of(cls, column: ColumnSpec, scope: str = "", **more: Any) -> "Definition":
        more |= {"name": column.name, "type": column.type_name, "description": column.description}
        return cls(values=list(column.values), scope=scope, **more)

    def __str__(self) -> str:
        kind = " | ".join(self.values) or self.type
        sentences = (part.rstrip(".") + "." for part in (self.description, self.scope) if part)
        return f"{self.name} ({kind}): {' '.join(sentences)}"


class DifferingCell(BaseModel):
    """A cell that differs from the reference table's, in the row that has the same `name`."""

    row: int
    name: Any
    column: str
    value: Any
    expected: Any


class Turn(BaseModel):
    """An earlier question of a conversation, as the LLM is reminded of it."""

    question: str
    query: str | None = None
    """SQL, or a typed request in words."""
    answer: Any = None
    """None unless it rests only on cells that the LLM was shown."""


class OtherQuery(BaseModel):
    """A second query for the same question, and what it gave."""

    sql: str | None = None
    answer: Any = None
    columns: list[str] = []
    percentages: list[str] = []
    warnings: list[str] = []


class OtherReading(OtherQuery):
    """Another natural way to read the question, whose result differs."""

    meaning: str


class CheckerAnswer(OtherQuery):
    """The query that a second model wrote, without seeing the first."""

    model: str
    assumptions: list[str] = []
    agrees: bool | None = None
    """None if there was nothing to compare."""
    reason: str | None = None
    """Why it has no result."""


class Answer(BaseModel):
    """What `ask` returns."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    question: str
    answer: Any = None
    """SQL's answer: a value for one cell, a list for one column, and otherwise a list of rows.
    None if the question is unanswerable, or no row had a value to give."""
    status: Status
    reason: str | None = None
    """Why the status is `unanswerable` or `sql_only`."""
    llm_answer: Any = None
    """The LLM's own answer. If the status is `unanswerable`, nothing has verified it."""
    difference: dict[Literal["extra", "missed"], list[Any]] = Field(default={}, repr=False)
    """If they disagree, the items that only the LLM's own answer has, and those that it lacks."""
    comparison: SideBySide | None = Field(default=None, repr=False)
    """If they disagree: that answer, or the checker's, beside this one, with each item's mark."""
    complete: bool = True
    """False if part of the text is missing from the table."""
    has_losses: bool = Field(default=False, repr=False)
    """Whether some text could not be read, which gives exit status 3. A limit is no loss."""
    outdated: bool = Field(default=False, repr=False)
    """For an answer read from a run: whether a later command has changed the cells behind it."""
    intervals: list[CellInterval] = []
    """For the counts and shares that rest on predicted cells, and for estimates from a sample."""
    is_estimate: bool = Field(default=False, repr=False)
    """Whether it was scaled up from a sample of the rows."""
    warnings: list[str] = []
    parts: list["Answer"] = Field(default=[], repr=False)
    """For a question such as "why", each query's answer. `answer` is then prose, if any."""
    checks: list[Check] = Field(default=[], repr=False)
    """The checks that bear on the query and were run on the data."""
    assumptions: list[str] = []
    """What the LLM says it chose, where the question and the notes left it open."""
    other_readings: list[OtherReading] = Field(default=[], repr=False)
    notes: list[Note] = Field(default=[], repr=False)
    """The notes that the LLM says it followed."""
    notes_file: Path | None = Field(default=None, repr=False)
    """The file of notes that the LLM was sent, whole or in part."""
    checker: CheckerAnswer | None = Field(default=None, repr=False)
    reference_answer: Any = Field(default=None, repr=False)
    """The same query's answer on the reference table, if one was given."""
    correct: bool | None = Field(default=None, repr=False)
    """Whether `answer` equals `reference_answer`; None if the two could not be compared."""
    missing_rows: list[Any] = Field(default=[], repr=False)
    """The names of the rows behind the reference's answer that the table lacks."""
    extra_rows: list[Any] = Field(default=[], repr=False)
    """The names of the rows behind this answer that the reference lacks."""
    wrong_cells: list[DifferingCell] = Field(default=[], repr=False)
    reading: str = Field(default="", repr=False)
    """How the source was read."""
    table_notes: list[str] = Field(default=[], repr=False)
    """The titles, units and footnotes of the tables that it uses."""
    request: Query | None = Field(default=None, repr=False)
    """The typed request; None for written SQL."""
    words: str | None = None
    """The query in plain words."""
    sql: str | None = None
    """The query, which can be given back to `ask` as `sql`."""
    today: date | None = Field(default=None, repr=False)
    """The date that was taken for today's, if the answer depends on it."""
    columns: list[str] = Field(default=[], repr=False)
    """The names of the result's columns."""
    ordered_by: str | None = Field(default=None, repr=False)
    """The column by which the result is sorted first."""
    withheld: list[str] | None = Field(default=None, repr=False)
    """The result's columns that may hold withheld values; None if the source withholds nothing."""
    percentages: list[str] = Field(default=[], repr=False)
    """The columns that are shown as percentages. Their values are fractions: 0.075 for 7.5%."""
    definitions: list[Definition] = Field(default=[], repr=False)
    """Of the columns that it uses, those that an LLM filled to a description."""
    merged: dict[str, dict[str, list[str]]] = Field(default={}, repr=False)
    """For each merged column that it uses, the spellings that each value stands for."""
    basis: str | None = None
    """What the answer rests on, as in "312 rows, one for each text; 17 distinct names"."""
    table: str | None = Field(default=None, repr=False)
    """The table whose rows are counted and shown."""
    used: list[str] = Field(default=[], repr=False)
    """That table's columns that the query uses."""
    matched: int = Field(default=0, repr=False)
    """How many rows counted."""
    unknown: int = Field(default=0, repr=False)
    """How many rows were left out because a cell that the request needs is empty."""
    row_numbers: list[int] = Field(default=[], repr=False)
    """The numbers of the first rows behind the answer, from 0."""
    rows: list[dict[str, Any]] = Field(default=[], repr=False)
    """Those rows, with cells as the file writes them."""
    passages: list[Passage] = Field(default=[], repr=False)
    steps: list[AnswerStep] = Field(default=[], repr=False)
    earlier: list[Turn] = Field(default=[], repr=False)
    """The conversation that the question continues."""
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

    def shown_columns(self) -> list[str] | None:
        """Those of the result that an LLM may see; None if that is all."""
        return [n for n in self.columns if n not in self.withheld] if self.withheld else None

    def conversation(self) -> list[Turn]:
        """What a follow-up continues. A request goes in words: its SQL may have withheld values."""
        query = self.words if self.request else self.sql
        query = query or "; ".join(part.sql or "" for part in self.parts) or None
        shown = {"agreed": self.llm_answer, "disagreed": self.answer}.get(self.status)
        shown = shown if self.checker is None else None  # It compares at any size, rows unseen.
        return [*self.earlier, Turn(question=self.question, query=query, answer=shown)]


def _inline_parameters(answer: dict[str, Any]) -> dict[str, Any]:
    """Format 1 could keep the values of its SQL apart from it."""

    def literal(value: Any) -> str:
        if isinstance(value, list):
            return f"[{', '.join(map(literal, value))}]"
        return quote_text(value) if isinstance(value, str) else json.dumps(value)

    if not (values := answer.get("parameters")):
        return answer
    sql = re.sub(
        r"""("[^"]*"|'[^']*')|\$(\d+)""",
        lambda found: found[1] or literal(values[int(found[2]) - 1]),
        answer["sql"],
    )
    return answer | {"sql": sql}


def _add_comparison(answer: dict[str, Any]) -> dict[str, Any]:
    """Format 2 kept at most the items that one side had alone."""
    if answer.get("status") != "disagreed":
        return answer
    found = Difference(*(answer.get("difference", {}).get(side, []) for side in Difference._fields))
    is_change = (answer.get("request") or {}).get("kind") in CHANGE_KINDS
    compared = compare_stored(answer.get("llm_answer"), answer.get("answer"), found, is_change)
    return answer | {"comparison": compared}


FORMAT = Format("answer", _inline_parameters, _add_comparison)


def answer_numbers(run: RunFolder) -> dict[str, int]:
    """The number of each question that a run has seen."""
    return {question: at for at, question in enumerate(run.read_json("questions.json") or [])}


def write_answer(run: RunFolder, answer: Answer) -> None:
    hashes = _column_hashes(run)
    filled = [SOURCE_ID, _ROWS, *(column.name for column in answer.definitions)]
    names = {
        _hashed_as(folder, name)
        for folder, table in table_folders(run).items()
        for name in ([*filled, *answer.used] if table in (answer.table, None) else filled)
    }
    used = {name: found for name, found in hashes.items() if name in names}
    stored = answer.to_json() | {"column_hashes": used if answer.used else hashes}
    run.write_json(f"answers/{answer.number}.json", {"format": FORMAT.number, **stored})


def read_answers(run: RunFolder) -> list[Answer]:
    """The latest answer to each question of a run, in the order of asking."""
    stored = (run.read_json(f"answers/{number}.json") for number in answer_numbers(run).values())
    answers = [FORMAT.migrated(a, a.get("format", 1), run.path) for a in stored if a]
    now = _column_hashes(run)

    def outdated(answer: dict[str, Any]) -> bool:
        then = answer.get("column_hashes", {})
        return any(now[name] != then[name] for name in now.keys() & then.keys())

    try:
        return [Answer.model_validate(a | {"outdated": outdated(a)}) for a in answers]
    except ValidationError as error:
        raise InputError(
            f"The run folder {run.path} is damaged: an answer is unreadable."
        ) from error


def _column_hashes(run: RunFolder) -> dict[str, str]:
    """Of the tables that the run read from text, which corrections and later commands change."""
    hashes: dict[str, str] = {}
    for folder, table in read_run_tables(run).items():
        scopes = table.about.scopes
        own = {
            cells.name: _digest_of(cells)
            for cells in table.frame
            if cells.name not in {SOURCE_ID, *scopes}
        }
        # A judged table's ids change with the column that is read, so its rows go by another name.
        own[_ROWS if table.about.shown else SOURCE_ID] = digest(repr([len(table)]))
        for name in scopes:  # An added column may be filled for more rows later.
            corrected = table.cells.filter(column=name, mark="corrected")["row", "value"].rows()
            own[name] = digest(repr([corrected, table.about.merged.get(name)]))
        hashes |= {_hashed_as(folder, name): found for name, found in own.items()}
    return hashes


def _digest_of(cells: pl.Series) -> str:
    """`digest(repr(cells.to_list()))`, without holding all of that."""
    hashed = sha256(b'"[')
    for start in range(0, len(cells), _HASHED_AT_ONCE):
        part = ", " * bool(start) + repr(cells.slice(start, _HASHED_AT_ONCE).to_list())[1:-1]
        hashed.update(json.dumps(part)[1:-1].encode())
    hashed.update(b']"')
    return hashed.hexdigest()


def _hashed_as(folder: str, column: str) -> str:
    return column if folder == FIRST_IN_A_RUN else f"{folder}/{column}"
