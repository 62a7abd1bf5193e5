"""A query suite's run in the viewer: its scores, and each answer beside the gold one."""

from collections import Counter
from functools import cached_property
from typing import Any

import polars as pl

from ....evaluation.suites.answers import SystemAnswer
from ....evaluation.suites.formats import Question
from ....evaluation.suites.imported.scoring import WHOLE_SUITE, ImportedReport
from ....evaluation.suites.reader import SuiteReader
from ....evaluation.suites.report import Miss, Report
from ....evaluation.suites.runs import SuiteRun
from ....tools.sql.plain_words import describe
from ...formatting import brief, words
from ...run_state import failure
from ..listing import CALLS, KEY, Cell, Filter, Heading, Listing, options_of
from ..site import Extent
from .differences import SHOWN_ITEMS, in_full
from .table_site import TableSite

_RESULTS = {
    "right": Cell("✓ right", "right"),
    "miss": Cell("✗ miss", "wrong"),
    "refused": Cell("✗ refused", "wrong"),
    "unreadable": Cell("✗ unreadable", "wrong"),
    "failed": Cell("✗ failed", "wrong"),
}


class SuiteSite(TableSite[SuiteReader]):
    template = "suite.html"

    @cached_property
    def _answers(self) -> "_Answers | None":
        def read() -> _Answers | None:
            return None if self.reader.run is None else _Answers(self.reader, self.reader.run)

        files = {*self.folder.path.glob("*.jsonl"), *self.folder.path.glob("table*/*")}
        files.discard(self.reader.log.path)
        return self.reader.memo.of_files("scored", files, read)

    def extent(self) -> Extent:
        given = self._answers.run.answers.answers if self._answers else []
        ended = {answer.strategy for answer in given}
        wanted = set(self.folder.details.get("strategies") or ended)
        return Extent(
            bool(wanted) and wanted <= ended, len(wanted & ended), len(wanted), "strategies"
        )

    def overview(self) -> dict[str, Any]:
        if self._answers is None:
            return super().overview() | {"report": None}
        missed = self._answers.frame.filter(pl.col("result") != "right")
        misses = Counter(missed["strategy", "kind"].iter_rows())
        misses.update((strategy, WHOLE_SUITE) for strategy in missed["strategy"])
        scores = {"report": self._answers.report, "misses": misses, "whole": WHOLE_SUITE}
        return super().overview() | scores

    def own_listings(self) -> list[Listing[Any]]:
        return [*([self._answers] if self._answers else []), *super().own_listings()]


def _said(given: SystemAnswer) -> str:
    return failure(given.error) if given.error else brief(given.answer, SHOWN_ITEMS)


class _Answers(Listing[SuiteReader]):
    name, title, noun, template = "answers", "Answers", "answer", "suite_answer.html"
    searched, search_hint = ("question", "id", "items"), "Question, its id or answer"

    def __init__(self, reader: SuiteReader, run: SuiteRun) -> None:
        super().__init__(reader)
        self.run = run
        self._numbers = {id: number for number, id in enumerate(run.ids)}

    @cached_property
    def report(self) -> Report:
        return self.run.report()

    @property
    def _no_answer(self) -> str:
        """The report's word for it: on imported questions, most are queries that did not run."""
        return "failed" if isinstance(self.report, ImportedReport) else "unreadable"

    def _result(self, miss: Miss | None) -> str:
        if miss is None:
            return "right"
        return "refused" if miss.refused else "miss" if miss.readable else self._no_answer

    def read(self) -> pl.DataFrame:
        misses = {(s.strategy, miss.id): miss for s in self.report.systems for miss in s.misses}
        lines = []
        for key, given in enumerate(self.run.answers.answers):
            question = self.run.suite.questions[self._numbers[given.id]]
            miss = misses.get((given.strategy, given.id))
            lines.append(
                {KEY: key, "strategy": given.strategy, "result": self._result(miss)}
                | {"id": question.id, "kind": question.kind, "question": question.question}
                | {"answer": _said(given), CALLS: given.calls}
                | {"gold": brief(question.answer, SHOWN_ITEMS), "blame": miss and miss.blame}
                | {"items": in_full(given.answer, question.answer)}
            )
        return pl.DataFrame(lines, schema_overrides={"blame": pl.String, CALLS: pl.List(pl.String)})

    def facets(self) -> dict[str, dict[str, Filter]]:
        show = {
            "missed": Filter("missed", pl.col("result") != "right"),
            "refused": Filter("refused", pl.col("result") == "refused"),
            "unreadable": Filter(self._no_answer, pl.col("result") == self._no_answer),
        }
        return {"show": show} | {
            n: options_of(self.frame[n]) for n in ("strategy", "kind", "blame")
        }

    def headings(self) -> list[Heading]:
        return [
            Heading(KEY, "#"),
            Heading("strategy", "Strategy", "dim", words),
            Heading("kind", "Kind", "dim"),
            Heading("question", "Question", "wrap"),
            Heading("answer", "Answer", "short"),
            Heading("gold", "Gold", "short"),
            Heading("result", "Result", draw=lambda line: _RESULTS[line["result"]]),
        ]

    def item(self, key: int) -> dict[str, Any]:
        line = self.line(key)
        trace = self.run.trace(self._numbers[line["id"]])
        attempt = next(each for each in trace.attempts if each.given.strategy == line["strategy"])
        given, question = attempt.given, trace.question
        gold = question.request if isinstance(question, Question) else None
        others = self.frame.filter(pl.col(KEY) != key, id=line["id"]).to_dicts()
        return {
            "question": question,
            "attempt": attempt,
            "result": _RESULTS[line["result"]],
            "columns": self.reader.table.frame.columns if self.reader.table else [],
            "requests": [describe(r) if r else None for r in (given.request, gold)],
            "others": [(other, _RESULTS[other["result"]]) for other in others],
            "attempts": self.reader.calls(given.calls),
        }
