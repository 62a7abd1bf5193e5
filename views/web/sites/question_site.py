"""An `ask` run in the viewer."""

from collections import Counter
from functools import cached_property
from typing import Any

import polars as pl

from ....graph.trace.question_readers import AnswerReader
from ....tools.answers.answer import answer_numbers
from ....tools.answers.matching import Difference
from ....tools.sql.execution import CHANGE_KINDS
from ....tools.sql.table import json_value
from ... import formatting
from ...explanations import headline
from ...formatting import brief
from ..listing import KEY, Cell, Heading, Listing, Option
from ..site import Extent
from .differences import side_by_side
from .table_rows import TableRows
from .table_site import TableSite

_STATUSES = {
    "disagreed": Cell("≠ disagreed", badge="bad"),
    "unanswerable": Cell("unanswerable", badge="warn"),
    "sql_only": Cell("SQL only", badge=""),
    "agreed": Cell("✓ agreed", badge="good"),
}


class QuestionSite(TableSite[AnswerReader]):
    template = "ask.html"

    def extent(self) -> Extent:
        done, total = len(self.reader.answers), len(answer_numbers(self.folder))
        return Extent(0 < done == total, done, total, "questions", self.gaps())

    def overview(self) -> dict[str, Any]:
        counts = Counter(answer.status for answer in self.reader.answers)
        return super().overview() | {
            "answers": self.reader.answers,
            "badges": _STATUSES,
            "counts": counts,
        }

    def own_listings(self) -> list[Listing[Any]]:
        return [_Questions(self.reader), *super().own_listings()]


class _Questions(Listing[AnswerReader]):
    name, title, noun, template = "questions", "Questions", "question", "question.html"
    searched, search_hint = ("question", "answer"), "Question or answer"
    empty = "No question is answered yet."

    def read(self) -> pl.DataFrame:
        lines = [
            (a.number, a.question, headline(a), brief(a.llm_answer), a.status, len(a.warnings))
            for a in self.reader.answers
        ]
        texts = dict.fromkeys(("question", "answer", "llm_answer", "status"), str)
        return pl.DataFrame(lines, {KEY: int, **texts, "warnings": int}, orient="row")

    def facets(self) -> dict[str, dict[str, Option]]:
        show = {
            name: Option(cell.text.lstrip("≠✓ "), pl.col("status") == name)
            for name, cell in _STATUSES.items()
        }
        return {"show": show | {"warned": Option("with warnings", pl.col("warnings") > 0)}}

    def headings(self) -> list[Heading]:
        return [
            Heading(KEY, "#"),
            Heading("question", "Question", "wrap"),
            Heading("answer", "SQL’s answer", "strong short"),
            Heading("llm_answer", "The LLM’s own", "short"),
            Heading("status", "Status", draw=lambda line: _STATUSES[line["status"]]),
            Heading("warnings", "Warnings", spell=lambda count: str(count or ""), numeric=True),
        ]

    def item(self, key: int) -> dict[str, Any]:
        answer = self.reader.item(key)[0]
        # SQL counts the rows of a change where the LLM lists them, so no item can match.
        change = answer.request is not None and answer.request.kind in CHANGE_KINDS
        marks = {} if change else answer.difference
        found = Difference(marks.get("extra", []), marks.get("missed", []))
        calls = [[step.call] if step.call else [] for step in answer.steps]
        return {
            "answer": answer,
            "badge": _STATUSES[answer.status],
            "change": change,
            "difference": side_by_side(answer.llm_answer, answer.answer, found),
            "request": answer.request and answer.request.model_dump(exclude_defaults=True),
            "rows": [
                (number, self._cells(number, row))
                for number, row in zip(answer.row_numbers, answer.rows, strict=True)
            ],
            "attempts": list(map(self.reader.calls, calls)),
        }

    @cached_property
    def _table(self) -> TableRows | None:
        return None if self.reader.table is None else TableRows(self.reader)

    def _cells(self, number: int, row: dict[str, Any]) -> list[Cell]:
        """They lead to the run's table, unless a later command has changed that row of it."""
        rows = self._table
        if rows is not None and number < len(rows.table):
            now = rows.table.frame.row(number, named=True)
            if row == {name: json_value(value) for name, value in now.items()}:
                return [rows.cell(number, name, value) for name, value in row.items()]
        return [Cell(formatting.value(value)) for value in row.values()]
