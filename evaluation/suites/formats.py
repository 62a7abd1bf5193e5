"""The two kinds of suite: made from a table (format 1), and imported (format 2)."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import polars as pl
from pydantic import BaseModel

from ...agents.questions.answerer import Form
from ...store.base.errors import InputError
from ...store.files.atomic import PathLike
from ...store.files.manifest import Format, digest
from ...store.tables.options import DateOrder, DecimalMark, ReadOptions
from ...store.text.columns import ColumnSpec
from ...tools.answers.queried_table import QueriedTable
from ...tools.answers.table_set import TableSet
from ...tools.extraction.cell_values import cell_value, dtype_of
from ...tools.sql.query import Query
from ...tools.sql.table import Table
from .lines import Line, read_lines, typed_lines, write_lines

MADE, IMPORTED = 1, 2


def _mark_as_made(lines: list[Line]) -> list[Line]:
    """Format 1 holds a made suite, and is still written for one. Format 2 added imported suites."""
    return [replace(lines[0], fields=lines[0].fields | {"made": True}), *lines[1:]]


FORMAT = Format("suite", _mark_as_made)
SuiteKind = Literal[
    "retrieval", "deletion", "update", "superlative", "sum", "count", "existence", "projection"
]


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
    sealed: str | None = field(default=None, compare=False)
    """The `seal` that its file was written with."""

    @property
    def seal(self) -> str:
        return digest([each.model_dump(mode="json") for each in (self.reference, *self.questions)])

    @property
    def as_made(self) -> bool:
        return self.sealed == self.seal

    @cached_property
    def table(self) -> Table:
        return reference_table(self.reference)

    def open_tables(self) -> TableSet:
        return TableSet.of(QueriedTable(self.table, ""))

    @cached_property
    def fingerprint(self) -> str:
        return digest([self.facts, [[q.id, q.question] for q in self.questions]])[:16]


class SuiteSource(BaseModel):
    """A source of `ask` that imported questions are about."""

    table: str
    """As the questions name it."""
    path: Path
    """In the suite's file, from that file's folder."""
    hash: str
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(date_order=self.date_order, decimal=self.decimal)


class ImportedQuestion(BaseModel):
    """A system may be shown `question`, `table` and `evidence`. The rest is for scoring."""

    id: str
    question: str
    table: str
    evidence: str | None = None
    """A note on what this question means."""
    tag: str | None = None
    sql: str | None = None
    answer: Any
    """As written or, from `sql`, a value, a list of values or a list of rows."""
    ranks: tuple[int, ...] = ()
    """If `sql` orders, a number for each row, which rows that tie share."""
    least: int | None = None
    """If its LIMIT cut a tie, how many rows it kept. `answer` then has the whole tie."""

    @property
    def kind(self) -> str:
        """What it is scored under, besides the whole suite."""
        return self.tag or "untagged"


@dataclass(frozen=True)
class ImportedSuite:
    sources: dict[str, SuiteSource]
    questions: list[ImportedQuestion]
    today: date
    """The date for the gold queries, and for every strategy."""
    left_out: tuple[str, ...] = ()
    """The ids of questions that were not drawn, or whose gold query failed."""

    @cached_property
    def fingerprint(self) -> str:
        """Without the gold, so that answers can be scored again after it has been corrected."""
        read = {
            name: source.model_dump(exclude={"table", "path"}, exclude_none=True)
            for name, source in self.sources.items()
        }
        shown = ([q.id, q.question, read[q.table], q.evidence] for q in self.questions)
        return digest([[part for part in parts if part is not None] for parts in shown])[:16]


class _ImportedHead(BaseModel):
    today: date
    left_out: tuple[str, ...] = ()


AnySuite = Suite | ImportedSuite


def reference_table(reference: Reference) -> Table:
    columns = [
        pl.Series(c.name, [_stored(c, row[c.name]) for row in reference.rows], dtype_of(c))
        for c in reference.columns
    ]
    return Table(pl.DataFrame(columns), reference.key)


def _stored(column: ColumnSpec, value: Any) -> Any:
    return cell_value(column, value) if column.type in ("date", "float") else value


def write_suite(path: PathLike, suite: AnySuite) -> None:
    lines = _made_lines(suite) if isinstance(suite, Suite) else _imported_lines(suite, Path(path))
    write_lines(path, [*lines, *typed_lines("question", suite.questions)])


def _made_lines(suite: Suite) -> list[dict[str, Any]]:
    head = {"format": MADE, "type": "suite", "hash": suite.fingerprint, "seal": suite.seal}
    facts = (Facts(level=level, text=text) for level, text in suite.facts.items())
    return [head | suite.reference.model_dump(mode="json"), *typed_lines("facts", facts)]


def _imported_lines(suite: ImportedSuite, path: Path) -> list[dict[str, Any]]:
    head = {"format": IMPORTED, "type": "suite", "hash": suite.fingerprint}
    sources = list(typed_lines("source", suite.sources.values()))
    for source in sources:
        with suppress(ValueError):  # On Windows, no relative path leads to another drive.
            source["path"] = Path(os.path.relpath(source["path"], path.resolve().parent)).as_posix()
    return [head | {"today": suite.today.isoformat(), "left_out": suite.left_out}, *sources]


def read_suite(path: PathLike) -> AnySuite:
    lines = list(read_lines(path))
    if not lines or lines[0].kind != "suite":
        raise InputError(
            f"{path} is not a suite. Make one with `tabthink queries make` or, from your own "
            "questions, with `tabthink queries import`.",
            file=str(path),
        )
    lines = FORMAT.migrated(lines, lines[0].fields.get("format", MADE), path)
    suite = _read_made(lines) if "made" in lines[0].fields else _read_imported(lines, Path(path))
    if suite is None or not 0 < len(suite.questions) == len({q.id for q in suite.questions}):
        raise InputError(
            f"The suite {path} is damaged: its table or its questions are not whole.",
            file=str(path),
        )
    return suite


def _read_made(lines: list[Line]) -> Suite | None:
    facts = [line.parse(Facts) for line in lines if line.kind == "facts"]
    questions = [line.parse(Question) for line in lines if line.kind == "question"]
    texts = {each.level: each.text for each in facts}
    suite = Suite(lines[0].parse(Reference), texts, questions, lines[0].fields.get("seal"))
    try:
        return suite if suite.reference.key in suite.table.fields else None
    except (KeyError, TypeError, ValueError, pl.exceptions.PolarsError):
        return None


def _read_imported(lines: list[Line], path: Path) -> ImportedSuite | None:
    sources = {s.table: s for s in (x.parse(SuiteSource) for x in lines if x.kind == "source")}
    for source in sources.values():
        source.path = (path.resolve().parent / source.path).resolve()
    questions = [line.parse(ImportedQuestion) for line in lines if line.kind == "question"]
    head = lines[0].parse(_ImportedHead)
    suite = ImportedSuite(sources, questions, head.today, head.left_out)
    return suite if all(question.table in sources for question in questions) else None
