"""Running strategies on a suite, and what the run folder keeps of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel

from ...agents.llm.client import Client
from ...store.runs.journal import Usage, read_calls
from ...store.runs.run_folder import RunFolder
from ...tools.answers.comparison import SideBySide, unmarked
from ...tools.answers.matching import cells_of
from ...tools.sql.query import comparisons
from .answers import Answers, SystemAnswer, SystemTable, add_answers, read_answers_file
from .formats import AnySuite, ImportedQuestion, Question, Suite, read_suite, write_suite
from .imported import scoring as imported
from .report import Report, score_suite
from .scoring import Blame, MetricName, WrongCell, blame, comparison, score_answer, wrong_cells
from .strategies import Strategies

_SUITE, _ANSWERS = "suite.jsonl", "answers.jsonl"


async def run_suite(
    suite: AnySuite, strategies: Strategies, names: Sequence[str], folder: RunFolder, client: Client
) -> Answers:
    """The folder gets the answers as each strategy ends, so a stopped run can be traced."""
    write_suite(folder.path / _SUITE, suite)
    answers = Answers(str(folder.path), [], [], client.llm.name)
    for name in names:
        outcome = await strategies.run(name, folder, client)
        calls = read_calls(folder.path)
        spent = calls.group_by("key").agg(pl.col("input_tokens", "output_tokens").sum())
        tokens = {key: (sent, written) for key, sent, written in spent.iter_rows()}
        for given in outcome.answers:
            _charge(given, given.calls, tokens)
        answers.answers.extend(outcome.answers)
        if outcome.table is not None:
            building = calls.filter(pl.col("step").is_in(["extract_rows", "find_evidence"]))["key"]
            keys = [outcome.table_call] if outcome.table_call else building.unique().to_list()
            _charge(outcome.table, keys, tokens)
            answers.tables.append(outcome.table)
        if outcome.built is not None:
            outcome.built.keep_in(folder)
        add_answers(folder.path / _ANSWERS, answers, suite)
    return answers


def _charge(
    record: SystemAnswer | SystemTable, keys: list[str], tokens: dict[str, tuple[int, int]]
) -> None:
    record.input_tokens = sum(tokens.get(key, (0, 0))[0] for key in keys)
    record.output_tokens = sum(tokens.get(key, (0, 0))[1] for key in keys)


def score_files(suite: AnySuite, files: Sequence[Answers]) -> Report:
    return (
        score_suite(suite, files)
        if isinstance(suite, Suite)
        else imported.score_imported(suite, files)
    )


@dataclass(frozen=True)
class SuiteResult:
    """The scores of `run_suite`, its run folder, and what it has cost."""

    report: Report
    run: Path
    usage: Usage

    def to_json(self) -> dict[str, Any]:
        places = {"run": str(self.run), "usage": self.usage.to_json()}
        return self.report.to_json() | places


class ScoredAnswer(BaseModel):
    """One strategy's answer to one question, scored."""

    given: SystemAnswer
    scores: dict[MetricName, float]
    right: bool
    readable: bool
    refused: bool
    blame: Blame | None
    comparison: SideBySide
    """With the gold answer."""
    wrong_cells: list[WrongCell] = []
    """If the extraction is to blame: its mistakes in the columns that the request uses."""


class QuestionTrace(BaseModel):
    number: int
    question: Question | ImportedQuestion
    attempts: list[ScoredAnswer]

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


@dataclass(frozen=True)
class SuiteRun:
    suite: AnySuite
    answers: Answers

    @property
    def ids(self) -> list[str]:
        return [question.id for question in self.suite.questions]

    def report(self) -> Report:
        return score_files(self.suite, [self.answers])

    def trace(self, number: int) -> QuestionTrace:
        question = self.suite.questions[number]
        attempts = [self._attempt(question, a) for a in self.answers.answers if a.id == question.id]
        return QuestionTrace(number=number, question=question, attempts=attempts)

    def _attempt(self, question: Question | ImportedQuestion, given: SystemAnswer) -> ScoredAnswer:
        blamed = None
        if isinstance(question, ImportedQuestion):
            score = imported.score_answer(question, given)
            found = imported.comparison(question, given.answer)
        else:
            assert isinstance(self.suite, Suite)
            score = score_answer(question, given, self.suite.reference)
            found = unmarked(given.answer, question.answer)
            found = found if score.right else comparison(question, given, self.suite.reference)
            if given.strategy == "table_sql" and not score.right:
                with self.suite.open_tables() as tables:
                    blamed = blame(question, given, self.suite, tables)
        return ScoredAnswer(
            given=given,
            scores=score.values,
            right=score.right,
            readable=score.readable,
            refused=score.refused,
            blame=blamed,
            comparison=found,
            wrong_cells=self._wrong_cells(given, found) if blamed == "extraction" else [],
        )

    def _wrong_cells(self, given: SystemAnswer, found: SideBySide) -> list[WrongCell]:
        """Those in the rows on which the two answers differ come first."""
        assert isinstance(self.suite, Suite)
        assert given.request is not None
        request, reference = given.request, self.suite.reference
        tested = [test.column for test in comparisons(request.where)]
        used = {reference.key, request.column, request.by, *request.columns, *tested}
        named = [name for side in found.difference for item in side for name in cells_of(item)]
        cells = (cell for cell in self._mistakes.get(given.strategy, []) if cell.column in used)
        return sorted(cells, key=lambda cell: cell.key not in named)

    @cached_property
    def _mistakes(self) -> dict[str, list[WrongCell]]:
        assert isinstance(self.suite, Suite)
        return {t.strategy: wrong_cells(t.rows, self.suite.reference) for t in self.answers.tables}


def read_suite_run(run: RunFolder) -> SuiteRun | None:
    """None until the run's first strategy has ended."""
    if not (run.path / _ANSWERS).exists():
        return None
    suite = read_suite(run.path / _SUITE)
    return SuiteRun(suite, read_answers_file(run.path / _ANSWERS, suite))
