"""Suites and answers files. Both are JSON Lines, and both say their format on the first line."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

import polars as pl
from pydantic import BaseModel, Field, ValidationError

from ...agents.questions.answerer import Form
from ...store.base.errors import InputError
from ...store.base.events import warn
from ...store.files.atomic import PathLike, writing_file
from ...store.files.manifest import digest
from ...store.text.columns import ColumnSpec
from ...store.text.documents import read_text
from ...tools.extraction.cell_values import cell_value, dtype_of
from ...tools.sql.execution import Engine
from ...tools.sql.query import Query
from ...tools.sql.table import Table

FORMAT = 1
SuiteKind = Literal[
    "retrieval", "deletion", "update", "superlative", "sum", "count", "existence", "projection"
]
M = TypeVar("M", bound=BaseModel)


class Reference(BaseModel):
    """The table that a suite's facts state."""

    seed: int
    key: str
    plural: str
    columns: list[ColumnSpec]
    rows: list[dict[str, Any]]


class Facts(BaseModel):
    level: str
    text: str


class Question(BaseModel):
    """A system may be shown `question` and `form`. The rest is for scoring."""

    id: str
    question: str
    form: Form
    kind: SuiteKind
    group: int
    """The wordings of one request share it."""
    wording: int
    conditions: int
    logic: Literal["single", "and", "or", "difference"]
    request: Query
    sql: str
    parameters: list[Any]
    answer: Any
    """For a superlative, all who tie."""
    rationale: list[Any] | None = None


@dataclass(frozen=True)
class Suite:
    reference: Reference
    facts: dict[str, str]
    questions: list[Question]

    @cached_property
    def engine(self) -> Engine:
        return reference_engine(self.reference)

    @cached_property
    def fingerprint(self) -> str:
        return digest([self.facts, [[q.id, q.question] for q in self.questions]])[:16]


class SystemAnswer(BaseModel):
    """One system's answer to one question."""

    id: str
    strategy: str = "answers"
    answer: Any = None
    rationale: Any = None
    request: Query | None = None
    error: str | None = None
    """Why there is no answer."""
    input_tokens: int = Field(default=0, ge=0)
    output_tokens: int = Field(default=0, ge=0)
    calls: list[str] = []


class SystemTable(BaseModel):
    """The table that a strategy built before it answered."""

    strategy: str = "answers"
    rows: list[dict[str, Any]]
    input_tokens: int = Field(default=0, ge=0)
    output_tokens: int = Field(default=0, ge=0)


@dataclass(frozen=True)
class Answers:
    name: str
    answers: list[SystemAnswer]
    tables: list[SystemTable] = field(default_factory=list)
    llm: str | None = None

    def after(self, earlier: "Answers") -> "Answers":
        """These answers, and those that the same LLM gave earlier by other strategies."""
        if earlier.llm != self.llm:
            return self
        new = {given.strategy for given in self.answers}
        answers = [given for given in earlier.answers if given.strategy not in new]
        tables = [table for table in earlier.tables if table.strategy not in new]
        return replace(self, answers=answers + self.answers, tables=tables + self.tables)


def reference_engine(reference: Reference) -> Engine:
    columns = [
        pl.Series(c.name, [_stored(c, row[c.name]) for row in reference.rows], dtype_of(c))
        for c in reference.columns
    ]
    return Engine(Table(pl.DataFrame(columns), reference.key))


def _stored(column: ColumnSpec, value: Any) -> Any:
    return cell_value(column, value) if column.type in ("date", "float") else value


def write_suite(path: PathLike, suite: Suite) -> None:
    head = {"format": FORMAT, "type": "suite", "hash": suite.fingerprint}
    head |= suite.reference.model_dump(mode="json")
    facts = (Facts(level=level, text=text) for level, text in suite.facts.items())
    _write(path, [head, *_lines("facts", facts), *_lines("question", suite.questions)])


def read_suite(path: PathLike) -> Suite:
    lines = list(_read(Path(path)))
    if not lines or lines[0][1].get("type") != "suite":
        raise InputError(f"{path} is not a suite. Make one with `tabthink queries make`.")
    facts = [_parse(Facts, *line) for line in lines if line[1].get("type") == "facts"]
    questions = [_parse(Question, *line) for line in lines if line[1].get("type") == "question"]
    suite = Suite(_parse(Reference, *lines[0]), {f.level: f.text for f in facts}, questions)
    try:
        whole = suite.reference.key in suite.engine.table.fields
    except (KeyError, TypeError, ValueError, pl.exceptions.PolarsError):
        whole = False
    if not whole or not questions or len({q.id for q in questions}) < len(questions):
        raise InputError(f"The suite {path} is damaged: its table or its questions are not whole.")
    return suite


def write_answers(path: PathLike, answers: Answers, suite: Suite) -> None:
    head = {"format": FORMAT, "type": "answers", "suite": suite.fingerprint, "llm": answers.llm}
    _write(path, [head, *_lines("table", answers.tables), *_lines("answer", answers.answers)])


def add_answers(path: Path, answers: Answers, suite: Suite) -> Answers:
    """Write answers, keeping the file's other strategies if it answers the same suite."""
    with suppress(InputError):
        answers = answers.after(read_answers_file(path, suite)) if path.is_file() else answers
    write_answers(path, answers, suite)
    return answers


def read_answers_file(path: PathLike, suite: Suite) -> Answers:
    ids, tables, llm = {question.id for question in suite.questions}, [], None
    answers: dict[tuple[str, str], SystemAnswer] = {}
    for place, line in _read(Path(path)):
        if line.get("type") == "suite":
            raise InputError(f"{path} is a suite, not a file of answers.")
        if line.get("type") == "answers" or ("format" in line and "id" not in line):
            llm = None if line.get("llm") is None else str(line["llm"])
            if line.get("suite", suite.fingerprint) != suite.fingerprint:
                raise InputError(f"{path} answers another suite.")
        elif line.get("type") == "table":
            tables.append(_parse(SystemTable, place, line))
        else:
            given = _parse(SystemAnswer, place, line)
            if given.id not in ids:
                raise InputError(f"{place}: the suite has no question {given.id!r}.")
            if answers.setdefault((given.strategy, given.id), given) is not given:
                raise InputError(f"{place}: {given.strategy!r} answers {given.id!r} twice.")
    if not answers:
        raise InputError(f'{path} holds no answers. A line is like {{"id": "…", "answer": 3}}.')
    return Answers(str(path), list(answers.values()), tables, llm)


def _lines(kind: str, records: Iterable[BaseModel]) -> Iterator[dict[str, Any]]:
    return ({"type": kind, **r.model_dump(mode="json", exclude_defaults=True)} for r in records)


def _write(path: PathLike, lines: list[dict[str, Any]]) -> None:
    text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
    with writing_file(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")


def _read(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    for number, text in enumerate(read_text(path, warn).split("\n"), 1):
        if not text.strip():
            continue
        try:
            line = json.loads(text)
        except (ValueError, RecursionError):
            line = None
        if not isinstance(line, dict):
            raise InputError(f"{path}, line {number}: it is not a JSON object on one line.")
        if line.get("format", FORMAT) not in range(1, FORMAT + 1):
            raise InputError(
                f"{path} is of format {line['format']!r}, and this tabthink reads up to format "
                f"{FORMAT}. Upgrade tabthink."
            )
        yield f"{path}, line {number}", line


def _parse(model: type[M], place: str, line: dict[str, Any]) -> M:
    try:
        return model.model_validate(line)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        raise InputError(f"{place}: `{name}` is wrong ({first['msg'].lower()}).") from None
