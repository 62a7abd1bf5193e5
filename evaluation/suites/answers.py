"""A file of answers to a suite, from our strategies or from any other system."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from ...store.base.errors import InputError
from ...store.files.atomic import PathLike
from ...store.files.manifest import Format
from ...tools.sql.query import Query
from .formats import AnySuite, ImportedSuite
from .lines import Line, read_lines, typed_lines, write_lines

FORMAT = Format[list[Line]]("answers")


class SystemAnswer(BaseModel):
    """One system's answer to one question."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str
    strategy: str = "answers"
    answer: Any = None
    sql: str | None = None
    """Run when scoring, if there is no `answer`."""
    rationale: Any = None
    request: Query | None = None
    query: str | None = None
    """The SQL that gave `answer`, for the record."""
    status: str | None = None
    """As `ask` gave it, like `warnings`."""
    warnings: list[str] = []
    refused: bool = False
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

    @property
    def strategies(self) -> list[str]:
        return list(dict.fromkeys(given.strategy for given in self.answers))

    def of(self, strategy: str) -> dict[str, SystemAnswer]:
        """A strategy's answers, by their question's id."""
        return {given.id: given for given in self.answers if given.strategy == strategy}

    def after(self, earlier: "Answers") -> "Answers":
        """These answers, and those that the same LLM gave earlier by other strategies."""
        if earlier.llm != self.llm:
            return self
        new = set(self.strategies)
        answers = [given for given in earlier.answers if given.strategy not in new]
        tables = [table for table in earlier.tables if table.strategy not in new]
        return replace(self, answers=answers + self.answers, tables=tables + self.tables)


def write_answers(path: PathLike, answers: Answers, suite: AnySuite) -> None:
    about = {"type": "answers", "suite": suite.fingerprint, "llm": answers.llm}
    head = {"format": FORMAT.number, **about}
    tables = typed_lines("table", answers.tables)
    write_lines(path, [head, *tables, *typed_lines("answer", answers.answers)])


def add_answers(path: Path, answers: Answers, suite: AnySuite) -> Answers:
    """Write answers, keeping the file's other strategies if it answers the same suite."""
    with suppress(InputError):
        answers = answers.after(read_answers_file(path, suite)) if path.is_file() else answers
    write_answers(path, answers, suite)
    return answers


def _is_head(line: Line) -> bool:
    return line.kind == "answers" or ("format" in line.fields and "id" not in line.fields)


def read_answers_file(path: PathLike, suite: AnySuite) -> Answers:
    """Answers to questions that were left out when the suite was imported are passed over."""
    ids, tables, llm = {question.id for question in suite.questions}, [], None
    left_out = set(suite.left_out if isinstance(suite, ImportedSuite) else ())
    answers: dict[tuple[str, str], SystemAnswer] = {}
    lines = list(read_lines(path))
    if any(line.kind == "suite" for line in lines):
        raise InputError(f"{path} is a suite, not a file of answers.", file=str(path))
    number = next((line.fields.get("format", 1) for line in lines if _is_head(line)), 1)
    for line in FORMAT.migrated(lines, number, path):
        fields = line.fields
        if _is_head(line):
            llm = None if fields.get("llm") is None else str(fields["llm"])
            if fields.get("suite", suite.fingerprint) != suite.fingerprint:
                raise InputError(f"{path} answers another suite.", file=str(path))
        elif line.kind == "table":
            tables.append(line.parse(SystemTable))
        elif (given := line.parse(SystemAnswer)).id not in left_out:
            if given.id not in ids:
                raise line.error(f"the suite has no question {given.id!r}.")
            if answers.setdefault((given.strategy, given.id), given) is not given:
                raise line.error(f"{given.strategy!r} answers {given.id!r} twice.")
    if not answers:
        raise InputError(
            f'{path} holds no answers. A line is like {{"id": "…", "answer": 3}}.', file=str(path)
        )
    return Answers(str(path), list(answers.values()), tables, llm)
