"""An `ask` run in the viewer."""

from collections import Counter
from typing import Any

import polars as pl

from ....graph.trace.question_readers import AnswerReader
from ....tools.answers.answer import Answer
from ....tools.answers.comparison import unmarked
from ....tools.sql.table import json_value
from ... import formatting
from ...explanations import headline, warnings
from ...formatting import brief
from ..listing import CALLS, KEY, Cell, Filter, Heading, Line, Listing
from ..site import Extent
from .differences import SHOWN_ITEMS, in_full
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
        done = len(self.reader.answers)
        total = done + len(self.reader.unanswered)
        return Extent(0 < done == total, done, total, "questions", self.reader.gaps())

    def overview(self) -> dict[str, Any]:
        counts = Counter(answer.status for answer in self.reader.answers)
        return super().overview() | {
            "answers": self.reader.answers,
            "badge": lambda answer: _status(dict(answer)),
            "counts": counts,
            "unanswered": self.reader.unanswered,
        }

    def own_listings(self) -> list[Listing[Any]]:
        return [_Questions(self.reader, self.tables), *super().own_listings()]


class _Questions(Listing[AnswerReader]):
    name, title, noun, template = "questions", "Questions", "question", "question.html"
    searched, search_hint = ("question", "answer", "items"), "Question or answer"
    empty = "No question is answered yet."

    def __init__(self, reader: AnswerReader, tables: list[TableRows]) -> None:
        super().__init__(reader)
        self._tables = tables

    def warnings(self) -> list[str]:
        return self.reader.gaps()

    def read(self) -> pl.DataFrame:
        lines = [
            {KEY: a.number, "question": a.question, "status": a.status, "outdated": a.outdated}
            | {"answer": headline(a, SHOWN_ITEMS), "llm_answer": _own_answer(a)}
            | {"items": in_full(a.answer, _second(a), *(part.answer for part in a.parts))}
            | {"warnings": sum(len(warnings(each)) for each in (a, *a.parts)), "tries": _tries(a)}
            | {"failed": not all(c.passed for each in (a, *a.parts) for c in each.checks)}
            | {"follows": bool(a.earlier), "assumed": bool(a.assumptions or a.other_readings)}
            | {CALLS: [step.call for step in a.steps if step.call]}
            for a in self.reader.answers
        ]
        texts = dict.fromkeys(("question", "answer", "llm_answer", "items", "status"), str)
        flags = dict.fromkeys(("outdated", "follows", "failed", "assumed"), bool)
        others = {**flags, "warnings": int, "tries": int}
        return pl.DataFrame(lines, {KEY: int, **texts, **others, CALLS: pl.List(pl.String)})

    def facets(self) -> dict[str, dict[str, Filter]]:
        show = {
            name: Filter(cell.text.lstrip("≠✓ "), pl.col("status") == name)
            for name, cell in _STATUSES.items()
        }
        show["warned"] = Filter("with warnings", pl.col("warnings") > 0)
        show["failed"] = Filter("failed a check", pl.col("failed"))
        show["assumed"] = Filter("open to other readings", pl.col("assumed"))
        show["retried"] = Filter("tried again", pl.col("tries") > 1)
        show["outdated"] = Filter("outdated", pl.col("outdated"), self.frame["outdated"].any())
        return {"show": show}

    def headings(self) -> list[Heading]:
        return [
            Heading(KEY, "#"),
            Heading("question", "Question", draw=_question),
            Heading("answer", "Answer", "strong short"),
            Heading("llm_answer", "Checked against", "short"),
            Heading("status", "Status", draw=_status),
            Heading("tries", "Tries", numeric=True),
            Heading("warnings", "Warnings", spell=lambda count: str(count or ""), numeric=True),
        ]

    def item(self, key: int) -> dict[str, Any]:
        answer = self.reader.item(key)[0]
        given = _second(answer)
        found = answer.comparison or unmarked(given, answer.answer)
        table = self._table_of(answer)
        calls = [[step.call] if step.call else [] for step in answer.steps]
        return {
            "answer": answer,
            "badge": _status(vars(answer)),
            "earlier": self._earlier(answer),
            "comparison": found,
            "checked": given is not None or answer.status in ("agreed", "disagreed"),
            "table": table,
            "request": answer.request and answer.request.model_dump(exclude_defaults=True),
            "rows": [
                (number, self._cells(table, number, row))
                for number, row in zip(answer.row_numbers, answer.rows, strict=True)
            ],
            "attempts": list(map(self.reader.calls, calls)),
        }

    def _earlier(self, answer: Answer) -> list[tuple[str, int | None]]:
        """Each question that a follow-up continues, and its number if this run answered it."""
        numbers = {
            (*(t.question for t in a.earlier), a.question): a.number for a in self.reader.answers
        }
        said = tuple(turn.question for turn in answer.earlier)
        return [(question, numbers.get(said[:end])) for end, question in enumerate(said, 1)]

    def _table_of(self, answer: Answer) -> TableRows | None:
        own = (table for table in self._tables if table.queried_as in (answer.table, None))
        return next(own, None)

    def _cells(self, rows: TableRows | None, number: int, row: dict[str, Any]) -> list[Cell]:
        """They lead to the run's table, unless a later command has changed that row of it."""
        if rows is not None and number < len(rows.table):
            now = rows.table.frame.row(number, named=True)
            read = [column.name for column in rows.table.about.columns if column.name in row]
            if read and all(row[name] == json_value(now[name]) for name in read):
                return [rows.cell(number, name, value) for name, value in row.items()]
        return [Cell(formatting.value(value)) for value in row.values()]


def _tries(answer: Answer) -> int:
    return sum(step.name == "write_request" for step in answer.steps)


def _second(answer: Answer) -> Any:
    """The checker's answer, or else the LLM's own."""
    return answer.llm_answer if answer.checker is None else answer.checker.answer


def _own_answer(answer: Answer) -> str | None:
    return None if _second(answer) is None else brief(_second(answer), SHOWN_ITEMS)


def _question(line: Line) -> Cell:
    follows = line["follows"]
    return Cell("↳ " * follows + line["question"], "wrap", hint="A follow-up" * follows)


def _status(line: Line) -> Cell:
    status = _STATUSES[line["status"]]
    return Cell(f"{status.text}, outdated", badge="warn") if line["outdated"] else status
