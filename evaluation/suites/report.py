"""Scores over a suite: means with intervals, variance over wordings, misses, and comparisons."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from statistics import NormalDist, fmean, pvariance, stdev
from typing import Any

from pydantic import BaseModel

from .answers import Answers, SystemAnswer
from .formats import ImportedQuestion, Question, Suite
from .scoring import METRICS, Blame, MetricName, Score, blame, fill_rate, score_answer

BASELINE = "natural"


class KindScore(BaseModel):
    kind: str
    metric: MetricName
    value: float
    low: float | None
    """The 95% interval, over requests: the wordings of one are not independent."""
    high: float | None
    wording_variance: float | None = None
    """In a made suite, the variance of the three wordings' means."""
    requests: int
    questions: int
    unreadable: int
    by_conditions: dict[int, float] = {}


class Miss(BaseModel):
    id: str
    question: str
    expected: Any
    answer: Any
    readable: bool
    refused: bool = False
    error: str | None = None
    blame: Blame | None = None
    """Only in a made suite, for a strategy that writes requests."""

    @classmethod
    def of(
        cls,
        question: Question | ImportedQuestion,
        given: SystemAnswer | None,
        score: Score,
        blame: Blame | None = None,
    ) -> "Miss":
        return cls(
            id=question.id,
            question=question.question,
            expected=question.answer,
            answer=given and given.answer,
            readable=score.readable,
            refused=score.refused,
            error=given.error if given else None,
            blame=blame,
        )


class System(BaseModel):
    """One strategy in one answers file."""

    name: str
    file: str
    strategy: str
    llm: str | None
    scores: list[KindScore]
    unreadable: int
    fill_rate: float | None = None
    input_tokens: int
    output_tokens: int
    blamed: dict[Blame, int] | None = None
    misses: list[Miss]


class PairedComparison(BaseModel):
    """`second` minus `first`, on the same questions."""

    first: str
    second: str
    kind: str
    metric: MetricName
    difference: float
    low: float | None
    high: float | None
    better: str | None
    """The system that is ahead, if the interval leaves out zero."""


class Report(BaseModel):
    """The scores of one or more systems on a suite."""

    entities: int | None = None
    questions: int
    systems: list[System]
    comparisons: list[PairedComparison]

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def share_right(self, system: System) -> float:
        return (self.questions - len(system.misses)) / self.questions


@dataclass(frozen=True)
class Scored:
    system: System
    scores: dict[str, Score]


def score_suite(suite: Suite, files: Sequence[Answers]) -> Report:
    """Files are compared pair by pair; within one file, each strategy with natural text."""
    scored = [
        [_score(suite, file, name, len(files) > 1) for name in file.strategies] for file in files
    ]
    return Report(
        entities=len(suite.reference.rows),
        questions=len(suite.questions),
        systems=[one.system for file in scored for one in file],
        comparisons=[c for pair in pairs(scored, BASELINE) for c in _compare(suite, *pair)],
    )


def _score(suite: Suite, file: Answers, strategy: str, qualified: bool) -> Scored:
    given = file.of(strategy)
    tables = [table for table in file.tables if table.strategy == strategy]
    scores = {q.id: score_answer(q, given.get(q.id), suite.reference) for q in suite.questions}
    requests = strategy == "table_sql" or any(answer.request for answer in given.values())
    missed = [(q, given.get(q.id)) for q in suite.questions if not scores[q.id].right]
    with suite.open_tables() as reference:
        misses = [
            Miss.of(q, own, scores[q.id], blame(q, own, suite, reference) if requests else None)
            for q, own in missed
        ]
    causes: tuple[Blame, ...] = ("extraction", "request")
    system = System(
        name=f"{file.name}: {strategy}" if qualified else strategy,
        file=file.name,
        strategy=strategy,
        llm=file.llm,
        scores=[
            _kind_score(questions, metric, scores)
            for kind, questions in _by_kind(suite).items()
            for metric in METRICS[kind]
        ],
        unreadable=sum(not score.readable for score in scores.values()),
        fill_rate=fill_rate(tables[0].rows, suite.reference) if tables else None,
        input_tokens=sum(r.input_tokens for part in (tables, given.values()) for r in part),
        output_tokens=sum(r.output_tokens for part in (tables, given.values()) for r in part),
        blamed={c: sum(miss.blame == c for miss in misses) for c in causes} if requests else None,
        misses=misses,
    )
    return Scored(system, scores)


def _by_kind(suite: Suite) -> dict[str, list[Question]]:
    kinds: dict[str, list[Question]] = defaultdict(list)
    for question in suite.questions:
        kinds[question.kind].append(question)
    return kinds


def _means(questions: list[Question], by: str, values: dict[str, float]) -> dict[int, float]:
    parts: dict[int, list[float]] = defaultdict(list)
    for question in questions:
        parts[getattr(question, by)].append(values[question.id])
    return {part: fmean(parts[part]) for part in sorted(parts)}


def _kind_score(
    questions: list[Question], metric: MetricName, scores: dict[str, Score]
) -> KindScore:
    values = {q.id: scores[q.id].values[metric] for q in questions}
    requests = list(_means(questions, "group", values).values())
    bounded = metric != "absolute_difference"
    low, high = wilson_interval(requests) if bounded else t_interval(requests)
    return KindScore(
        kind=questions[0].kind,
        metric=metric,
        value=fmean(requests),
        low=low and max(low, 0.0),
        high=high,
        wording_variance=pvariance(_means(questions, "wording", values).values()),
        requests=len(requests),
        questions=len(questions),
        unreadable=sum(not scores[q.id].readable for q in questions),
        by_conditions=_means(questions, "conditions", values),
    )


def pairs(files: list[list[Scored]], baseline: str) -> Iterator[tuple[Scored, Scored]]:
    if len(files) == 1:
        base = next((one for one in files[0] if one.system.strategy == baseline), files[0][0])
        yield from ((base, other) for other in files[0] if other is not base)
    for first, second in combinations(files, 2):
        every = list(product(first, second))
        yield from [(a, b) for a, b in every if a.system.strategy == b.system.strategy] or every


def _compare(suite: Suite, first: Scored, second: Scored) -> Iterator[PairedComparison]:
    for kind, questions in _by_kind(suite).items():
        metric = METRICS[kind][0]
        gaps = {
            q.id: second.scores[q.id].values[metric] - first.scores[q.id].values[metric]
            for q in questions
        }
        yield compared(first, second, kind, metric, list(_means(questions, "group", gaps).values()))


def compared(
    first: Scored, second: Scored, kind: str, metric: MetricName, gaps: Sequence[float]
) -> PairedComparison:
    """`gaps` are independent differences, the second's score minus the first's."""
    difference, (low, high) = fmean(gaps), t_interval(gaps)
    if low is not None and high is not None and metric != "absolute_difference":
        low, high = max(low, -1.0), min(high, 1.0)
    # Even a clean sweep of five happens by chance once in sixteen times.
    decided = low is not None and high is not None and low * high > 0 and len(gaps) > 5
    ahead = second if (difference > 0) == (metric != "absolute_difference") else first
    return PairedComparison(
        first=first.system.name,
        second=second.system.name,
        kind=kind,
        metric=metric,
        difference=difference,
        low=low,
        high=high,
        better=ahead.system.name if decided else None,
    )


def wilson_interval(values: Sequence[float]) -> tuple[float, float]:
    """For scores from 0 to 1. It stays wide when all are equal, and errs wide for F1."""
    z, count, mean = NormalDist().inv_cdf(0.975), len(values), fmean(values)
    centre = (mean + z * z / (2 * count)) / (1 + z * z / count)
    half = (
        z
        * math.sqrt(max(mean * (1 - mean), 0) / count + (z / 2 / count) ** 2)
        / (1 + z * z / count)
    )
    return max(0.0, min(mean, centre - half)), min(1.0, max(mean, centre + half))


def t_interval(values: Sequence[float]) -> tuple[float | None, float | None]:
    from scipy.special import stdtrit

    if len(values) < 2:
        return None, None
    half = float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / math.sqrt(len(values))
    return fmean(values) - half, fmean(values) + half
