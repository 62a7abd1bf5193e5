"""Scores on imported questions: each answer is right or not."""

import re
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from ....tools.answers.comparison import SideBySide, compare
from ....tools.answers.matching import Expected, Tolerance, cells_of, items_of, same_result
from ..answers import Answers, SystemAnswer
from ..formats import ImportedQuestion, ImportedSuite
from ..report import KindScore, Miss, Report, Scored, System, compared, pairs, wilson_interval
from ..scoring import Score

BASELINE = "text_to_sql"
WHOLE_SUITE = "all questions"


class ImportedReport(Report):
    """Its mappings are by strategy, after the file's name if two files share a strategy."""

    sources: int
    accuracy: dict[str, float]
    """The share of all the questions that were answered rightly."""
    refused: dict[str, int]
    """How many questions were declined, or answered with a null."""
    unflagged: dict[str, int]
    """For `ask`: wrong answers that came with neither a warning nor `disagreed`."""
    by_tag: dict[str, dict[str, float]]
    """The accuracy under each tag."""


def as_answer(rows: list[list[Any]]) -> Any:
    """A value for one cell, a list for one column, and otherwise a list of rows."""
    if any(len(row) > 1 or isinstance(row[0], list | dict) for row in rows):
        return rows
    return rows[0][0] if len(rows) == 1 else [cell for (cell,) in rows]


def is_right(question: ImportedQuestion, answer: Any) -> bool:
    return any(same_result(answer, gold, _tolerance(question)) for gold in _golds(question))


def comparison(question: ImportedQuestion, answer: Any) -> SideBySide:
    """With the reading of the gold answer that comes closest."""
    found = (compare(answer, gold, _tolerance(question)) for gold in _golds(question))
    return max(found, key=lambda each: (not each.differs, each.shared))


def _golds(question: ImportedQuestion) -> list[Expected]:
    gold, written = question.answer, question.sql is None
    layouts = [[[None]] if gold is None else [cells_of(item) for item in items_of(gold)]]
    if written and isinstance(gold, str):
        # A spreadsheet's cell has no other way to hold a list.
        for marks in (r"[|;\n]", ", "):
            layouts.append([[item.strip()] for item in re.split(marks, gold)])
    elif written and isinstance(gold, list | dict):
        layouts.append([cells_of(gold)] if gold else [])
    return [Expected(layout, question.ranks, question.least) for layout in layouts]


def _tolerance(question: ImportedQuestion) -> Tolerance:
    return Tolerance(places=2, expected_rounded=question.sql is None)


def score_answer(question: ImportedQuestion, given: SystemAnswer | None) -> Score:
    """A null that is not the gold answer is a refusal, unless a query gave it."""
    if given is None or given.error or given.refused:
        refused = given is not None and given.refused
        return Score({"accuracy": 0.0}, readable=refused, refused=refused)
    right = is_right(question, given.answer)
    refused = not right and given.answer is None and given.query is None
    return Score({"accuracy": float(right)}, refused=refused)


def score_imported(suite: ImportedSuite, files: Sequence[Answers]) -> ImportedReport:
    """Files are compared pair by pair; within one file, each strategy with plain text-to-SQL."""
    strategies = [name for file in files for name in file.strategies]
    qualified, tags = len(set(strategies)) < len(strategies), _by_tag(suite)
    parts = {WHOLE_SUITE: suite.questions} | tags
    scored = [[_score(parts, f, name, qualified) for name in f.strategies] for f in files]
    every = {one.system.name: one for file in scored for one in file}
    return ImportedReport(
        questions=len(suite.questions),
        sources=len(suite.sources),
        systems=[one.system for one in every.values()],
        comparisons=[
            compared(first, second, part, "accuracy", _gaps(first, second, questions))
            for first, second in pairs(scored, BASELINE)
            for part, questions in parts.items()
        ],
        accuracy={name: fmean(_values(one, suite.questions)) for name, one in every.items()},
        refused={name: sum(s.refused for s in one.scores.values()) for name, one in every.items()},
        unflagged={
            one.system.name: _unflagged(one, file.of(one.system.strategy))
            for file, ones in zip(files, scored, strict=True)
            for one in ones
            if any(given.status for given in file.of(one.system.strategy).values())
        },
        by_tag={
            tag: {name: fmean(_values(one, questions)) for name, one in every.items()}
            for tag, questions in tags.items()
        },
    )


def _by_tag(suite: ImportedSuite) -> dict[str, list[ImportedQuestion]]:
    tags = defaultdict(list)
    for question in suite.questions:
        tags[question.kind].append(question)
    return dict(tags) if any(question.tag for question in suite.questions) else {}


def _score(
    parts: dict[str, list[ImportedQuestion]], file: Answers, strategy: str, qualified: bool
) -> Scored:
    given, questions = file.of(strategy), parts[WHOLE_SUITE]
    scores = {q.id: score_answer(q, given.get(q.id)) for q in questions}
    tables = [table for table in file.tables if table.strategy == strategy]
    system = System(
        name=f"{file.name}: {strategy}" if qualified else strategy,
        file=file.name,
        strategy=strategy,
        llm=file.llm,
        scores=[_part_score(part, [scores[q.id] for q in some]) for part, some in parts.items()],
        unreadable=sum(not score.readable for score in scores.values()),
        input_tokens=sum(r.input_tokens for part in (tables, given.values()) for r in part),
        output_tokens=sum(r.output_tokens for part in (tables, given.values()) for r in part),
        misses=[
            Miss.of(q, given.get(q.id), scores[q.id]) for q in questions if not scores[q.id].right
        ],
    )
    return Scored(system, scores)


def _part_score(part: str, scores: list[Score]) -> KindScore:
    values = [score.values["accuracy"] for score in scores]
    low, high = wilson_interval(values)
    return KindScore(
        kind=part,
        metric="accuracy",
        value=fmean(values),
        low=low,
        high=high,
        requests=len(scores),
        questions=len(scores),
        unreadable=sum(not score.readable for score in scores),
    )


def _values(one: Scored, questions: list[ImportedQuestion]) -> list[float]:
    return [one.scores[question.id].values["accuracy"] for question in questions]


def _gaps(first: Scored, second: Scored, questions: list[ImportedQuestion]) -> list[float]:
    both = zip(_values(first, questions), _values(second, questions), strict=True)
    return [after - before for before, after in both]


def _unflagged(one: Scored, given: dict[str, SystemAnswer]) -> int:
    wrong = (given[miss.id] for miss in one.system.misses if miss.readable and not miss.refused)
    return sum(answer.status != "disagreed" and not answer.warnings for answer in wrong)
