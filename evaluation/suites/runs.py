"""Running strategies on a suite, and what the run folder keeps of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel

from ...agents.llm.client import Client
from ...store.base.events import Listener
from ...store.runs.journal import Usage, read_calls
from ...store.runs.run_folder import RunFolder
from .formats import (
    Answers,
    Question,
    Suite,
    SystemAnswer,
    SystemTable,
    add_answers,
    read_answers_file,
    read_suite,
    write_suite,
)
from .report import Report, score_suite
from .scoring import Blame, MetricName, blame, score_answer
from .strategies import SuiteInputs, run_strategy

_SUITE, _ANSWERS = "suite.jsonl", "answers.jsonl"


async def run_suite(
    suite: Suite,
    inputs: SuiteInputs,
    strategies: Sequence[str],
    folder: RunFolder,
    client: Client,
    listener: Listener,
) -> Answers:
    """The folder gets the answers as each strategy ends, so a stopped run can be traced."""
    write_suite(folder.path / _SUITE, suite)
    answers = Answers(str(folder.path), [], [], client.llm.name)
    for name in strategies:
        outcome = await run_strategy(name, inputs, client, listener)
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


@dataclass(frozen=True)
class SuiteResult:
    report: Report
    run: Path
    usage: Usage

    def to_json(self) -> dict[str, Any]:
        places = {"run": str(self.run), "usage": self.usage.to_json()}
        return self.report.to_json() | places


class Attempt(BaseModel):
    """One strategy's answer to one question, scored."""

    given: SystemAnswer
    scores: dict[MetricName, float]
    right: bool
    readable: bool
    blame: Blame | None


class QuestionTrace(BaseModel):
    number: int
    question: Question
    attempts: list[Attempt]

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


@dataclass(frozen=True)
class SuiteRun:
    suite: Suite
    answers: Answers

    def report(self) -> Report:
        return score_suite(self.suite, [self.answers])

    def trace(self, number: int) -> QuestionTrace:
        question, attempts = self.suite.questions[number], []
        for given in self.answers.answers:
            if given.id == question.id:
                score = score_answer(question, given, self.suite.reference)
                blamed = given.strategy == "table_sql" and not score.right
                attempts.append(
                    Attempt(
                        given=given,
                        scores=score.values,
                        right=score.right,
                        readable=score.readable,
                        blame=blame(question, given, self.suite) if blamed else None,
                    )
                )
        return QuestionTrace(number=number, question=question, attempts=attempts)


def read_suite_run(run: RunFolder) -> SuiteRun | None:
    """None until the run's first strategy has ended."""
    if not (run.path / _ANSWERS).exists():
        return None
    suite = read_suite(run.path / _SUITE)
    return SuiteRun(suite, read_answers_file(run.path / _ANSWERS, suite))
