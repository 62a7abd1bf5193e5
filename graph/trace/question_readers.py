"""Reading a run of `tabulate` or `ask`."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

import polars as pl
from pydantic import BaseModel

from ...store.base.errors import InputError
from ...store.base.wording import counted
from ...store.text.built_table import FIRST_IN_A_RUN, BuiltTable
from ...store.text.columns import SOURCE_ID
from ...store.text.run_tables import read_run_tables
from ...tools.answers.answer import Answer, Passage, answer_numbers, read_answers
from ...tools.sql.table import json_value
from .reader import RunReader

Item = TypeVar("Item", bound=BaseModel)


class TableRow(BaseModel):
    """One row of a built table, with the passages behind its cells."""

    row: int
    values: dict[str, Any]
    passages: list[Passage]
    calls: list[str]


@dataclass(frozen=True)
class QueryTrace(Generic[Item]):
    """What `trace --row` shows: a row, a question or a suite's question, and its LLM calls."""

    item: Item
    calls: list[dict[str, Any]]

    def to_json(self) -> dict[str, Any]:
        return self.item.model_dump(mode="json") | {"calls": self.calls}


class TableReader(RunReader):
    """A run that may build a table from text."""

    noun = "row"

    @cached_property
    def tables(self) -> dict[str, BuiltTable]:
        """By their folders. Only questions on several tables give more than one."""
        files = self.folder.path.glob("table*/*")
        return self.memo.of_files("tables", files, lambda: read_run_tables(self.folder))

    @property
    def table(self) -> BuiltTable | None:
        return self.tables.get(FIRST_IN_A_RUN)

    def gaps(self) -> list[str]:
        """What is missing from the run's result, as sentences."""
        return list(dict.fromkeys(gap for table in self.tables.values() for gap in table.gaps()))

    def summary(self) -> dict[str, Any]:
        table = None if self.table is None else replace(self.table, usage=self.usage).to_json()
        return {"usage": self.usage.to_json(), "table": table, "answers": [], "report": None}

    def trace(self, row: int | None = None, id: object = None) -> QueryTrace[Any]:
        ids = self.ids()
        if row is None:
            row = next((number for number, names in ids.items() if str(id) in names), -1)
        if row not in ids:
            held = counted(len(ids), self.noun)
            raise InputError(f"The run has no such row: it has {held}, numbered from 0.")
        item, keys = self.item(row)
        return QueryTrace(item, self.calls(keys))

    def ids(self) -> dict[int, set[str]]:
        """What each item may be called, by its number."""
        if self.table is None:
            return {}
        frame = self.table.frame
        names = zip(frame[SOURCE_ID], frame[self.table.about.key or SOURCE_ID], strict=True)
        return {at: set(map(str, pair)) for at, pair in enumerate(names)}

    def item(self, row: int) -> tuple[BaseModel, list[str]]:
        """An item, and the keys of its calls."""
        assert self.table is not None
        found = table_row(self.table, row)
        return found, found.calls

    def frames(self) -> dict[str, pl.DataFrame]:
        schema = {SOURCE_ID: str, "start": int, "end": int, "cause": str, "detail": str}
        frames = {}
        for folder, table in self.tables.items():
            failures = pl.DataFrame([each.model_dump() for each in table.about.failures], schema)
            own = {"data": table.frame, "cells": table.cells, "texts": table.texts}
            for name, frame in (own | {"failures": failures}).items():
                frames[name + folder.removeprefix(FIRST_IN_A_RUN)] = frame
        return frames


class AnswerReader(TableReader):
    noun = "question"

    @cached_property
    def answers(self) -> list[Answer]:
        files = [*self.folder.path.glob("answers/[!.]*"), *self.folder.path.glob("table*/*")]
        return self.memo.of_files("answers", files, lambda: read_answers(self.folder))

    @cached_property
    def unanswered(self) -> dict[int, str]:
        """By their numbers, the questions that a command was given and has not come to."""
        done = {answer.number for answer in self.answers}
        return {at: said for said, at in answer_numbers(self.folder).items() if at not in done}

    def gaps(self) -> list[str]:
        if not self.unanswered or self.status is None or self.status.state != "finished":
            return super().gaps()
        left = counted(len(self.unanswered), "question")
        return [*super().gaps(), f"An earlier command left {left} unanswered. Run it again."]

    def summary(self) -> dict[str, Any]:
        fields = {"number", "question", "answer", "status", "complete", "outdated"}
        answers = [answer.model_dump(mode="json", include=fields) for answer in self.answers]
        unanswered = [{"number": at, "question": said} for at, said in self.unanswered.items()]
        return super().summary() | {"answers": answers, "unanswered": unanswered}

    def ids(self) -> dict[int, set[str]]:
        return {answer.number: {answer.question} for answer in self.answers}

    def item(self, row: int) -> tuple[Answer, list[str]]:
        answer = next(answer for answer in self.answers if answer.number == row)
        return answer, [step.call for step in answer.steps if step.call]

    def frames(self) -> dict[str, pl.DataFrame]:
        if not self.answers:
            return super().frames()
        names = ("question", "status", "complete", "reason", "words", "sql", "matched", "unknown")
        results = [
            {"row": a.number, **{name: getattr(a, name) for name in names}}
            | {"answer": json_text(a.answer), "llm_answer": json_text(a.llm_answer)}
            for a in self.answers
        ]
        steps = [{"row": a.number, **vars(step)} for a in self.answers for step in a.steps]
        return super().frames() | {"results": frame_of(results), "steps": frame_of(steps)}


def table_row(table: BuiltTable, row: int) -> TableRow:
    cells = table.statements.filter(row=row)
    return TableRow(
        row=row,
        values={n: json_value(v) for n, v in table.frame.row(row, named=True).items()},
        passages=[Passage.model_validate(cell) for cell in cells.to_dicts()],
        calls=cells["call"].drop_nulls().unique(maintain_order=True).to_list(),
    )


def frame_of(rows: list[dict[str, Any]]) -> pl.DataFrame:
    """A column that holds no value counts as text."""
    return pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.String})


def json_text(answer: Any) -> str:
    """Lets answers of any shape share a column."""
    return json.dumps(answer, ensure_ascii=False)
