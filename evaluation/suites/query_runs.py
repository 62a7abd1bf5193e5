"""Reading a run of `tabulate`, `ask` or `queries run`, for `trace` and the viewer."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl
from pydantic import BaseModel

from ...store.base.errors import InputError
from ...store.runs.journal import Usage, read_calls, total_usage
from ...store.runs.run_folder import RunFolder
from ...store.text.built_table import BuiltTable, read_run_table
from ...store.text.columns import SOURCE_ID
from ...tools.answers.answer import Answer, Passage, read_answers
from ...tools.sql.table import json_value
from .runs import QuestionTrace, SuiteRun, read_suite_run

KINDS = ("tabulate", "ask", "suite")


class TableRow(BaseModel):
    """One row of a built table, with the passages behind its cells."""

    row: int
    values: dict[str, Any]
    passages: list[Passage]
    calls: list[str]


@dataclass(frozen=True)
class QueryTrace:
    """What `trace --row` shows: a row, a question or a suite's question, and its LLM calls."""

    item: TableRow | Answer | QuestionTrace
    calls: list[dict[str, Any]]

    def to_json(self) -> dict[str, Any]:
        return self.item.model_dump(mode="json") | {"calls": self.calls}


@dataclass(frozen=True)
class QueryRun:
    """Each part is None or empty until the run has got that far."""

    folder: RunFolder

    @cached_property
    def usage(self) -> Usage:
        return total_usage(self.folder.path, self.folder.details.get("price"))

    @cached_property
    def table(self) -> BuiltTable | None:
        table = read_run_table(self.folder)
        return None if table is None else replace(table, usage=self.usage)

    @cached_property
    def answers(self) -> list[Answer]:
        return read_answers(self.folder)

    @cached_property
    def suite(self) -> SuiteRun | None:
        return read_suite_run(self.folder)

    def to_json(self) -> dict[str, Any]:
        """The summary."""
        fields = {"number", "question", "answer", "status", "complete"}
        return {
            "kind": self.folder.kind,
            "run": str(self.folder.path),
            "usage": self.usage.to_json(),
            "table": None if self.table is None else self.table.to_json(),
            "answers": [answer.model_dump(mode="json", include=fields) for answer in self.answers],
            "report": self.suite and self.suite.report().to_json(),
        }

    def trace(self, row: int | None = None, id: object = None) -> QueryTrace:
        """By number from 0, or by a row's key or source id, a question's text, or its id."""
        ids = self._ids()
        if row is None:
            row = next((number for number, names in ids.items() if str(id) in names), None)
        if row not in ids:
            what = "rows" if self.folder.kind == "tabulate" else "questions"
            raise InputError(
                f"The run has no such row: it has {len(ids):,} {what}, numbered from 0."
            )
        item: TableRow | Answer | QuestionTrace
        if self.suite is not None:
            item = self.suite.trace(row or 0)
            keys = [key for attempt in item.attempts for key in attempt.given.calls]
        elif self.folder.kind == "ask":
            item = next(answer for answer in self.answers if answer.number == row)
            keys = [step.call for step in item.steps if step.call]
        else:
            item = self.table_row(row or 0)
            keys = item.calls
        return QueryTrace(item, read_calls(self.folder.path, set(keys)).to_dicts())

    def table_row(self, row: int) -> TableRow:
        if self.table is None or not 0 <= row < len(self.table):
            raise InputError(f"The run's table has no row {row}.")
        cells = self.table.cells.filter(row=row)
        return TableRow(
            row=row,
            values={n: json_value(v) for n, v in self.table.frame.row(row, named=True).items()},
            passages=[Passage.model_validate(cell) for cell in cells.to_dicts()],
            calls=cells["call"].drop_nulls().unique(maintain_order=True).to_list(),
        )

    def frames(self) -> dict[str, pl.DataFrame]:
        """What `trace --sql` can query besides `calls`. Answers of any shape are JSON text."""
        frames: dict[str, pl.DataFrame] = {}
        if (table := self.table) is not None:
            failures = [failure.model_dump() for failure in table.about.failures]
            schema = {SOURCE_ID: str, "start": int, "end": int, "cause": str, "detail": str}
            frames = {"data": table.frame, "cells": table.cells, "texts": table.texts}
            frames["failures"] = pl.DataFrame(failures, schema)
        if self.answers:
            names = (
                "question",
                "status",
                "complete",
                "reason",
                "words",
                "sql",
                "matched",
                "unknown",
            )
            frames["results"] = _frame(
                [
                    {"row": a.number, **{name: getattr(a, name) for name in names}}
                    | {"answer": _json(a.answer), "llm_answer": _json(a.llm_answer)}
                    for a in self.answers
                ]
            )
            frames["steps"] = _frame(
                [{"row": a.number, **vars(s)} for a in self.answers for s in a.steps]
            )
        if self.suite is not None:
            frames |= _suite_frames(self.suite)
        return frames

    def _ids(self) -> dict[int, set[str]]:
        if self.suite is not None:
            return {at: {q.id} for at, q in enumerate(self.suite.suite.questions)}
        if self.folder.kind != "tabulate" or self.table is None:
            return {answer.number: {answer.question} for answer in self.answers}
        frame = self.table.frame
        names = zip(frame[SOURCE_ID], frame[self.table.about.key or SOURCE_ID], strict=True)
        return {at: set(map(str, pair)) for at, pair in enumerate(names)}


def _suite_frames(run: SuiteRun) -> dict[str, pl.DataFrame]:
    about = {"id", "kind", "wording", "conditions", "logic", "question"}
    results = [
        {"row": trace.number, **trace.question.model_dump(include=about)}
        | {"strategy": a.given.strategy, "answer": _json(a.given.answer)}
        | {"expected": _json(trace.question.answer), "right": a.right, "readable": a.readable}
        | {"blame": a.blame}
        | {str(metric): value for metric, value in a.scores.items()}
        for trace in map(run.trace, range(len(run.suite.questions)))
        for a in trace.attempts
    ]
    scores = [
        {"strategy": system.strategy, **score.model_dump(exclude={"by_conditions"})}
        for system in run.report().systems
        for score in system.scores
    ]
    return {"results": _frame(results), "scores": _frame(scores)}


def _frame(rows: list[dict[str, Any]]) -> pl.DataFrame:
    frame = pl.DataFrame(rows, infer_schema_length=None)
    return frame.cast({name: pl.String for name, kind in frame.schema.items() if kind == pl.Null})


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
