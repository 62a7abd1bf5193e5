"""Reading a run of `queries run`."""

from functools import cached_property
from typing import Any

import polars as pl

from ...graph.trace.question_readers import TableReader, frame_of, json_text
from .runs import QuestionTrace, SuiteRun, read_suite_run


class SuiteReader(TableReader):
    noun = "question"

    @cached_property
    def run(self) -> SuiteRun | None:
        return read_suite_run(self.folder)

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"report": self.run and self.run.report().to_json()}

    def ids(self) -> dict[int, set[str]]:
        return {at: {id} for at, id in enumerate(self.run.ids)} if self.run else {}

    def item(self, row: int) -> tuple[QuestionTrace, list[str]]:
        assert self.run is not None
        trace = self.run.trace(row)
        return trace, [key for attempt in trace.attempts for key in attempt.given.calls]

    def frames(self) -> dict[str, pl.DataFrame]:
        if (run := self.run) is None:
            return super().frames()
        about = {"id", "table", "tag", "kind", "wording", "conditions", "logic", "question"}
        results = [
            {"row": trace.number, **trace.question.model_dump(include=about)}
            | {"strategy": a.given.strategy, "answer": json_text(a.given.answer)}
            | {"expected": json_text(trace.question.answer)}
            | a.model_dump(include={"right", "readable", "refused", "blame"})
            | a.given.model_dump(include={"status", "query", "error"})
            | {str(metric): value for metric, value in a.scores.items()}
            for trace in map(run.trace, self.ids())
            for a in trace.attempts
        ]
        scores = [
            {"strategy": system.strategy, **score.model_dump(exclude={"by_conditions"})}
            for system in run.report().systems
            for score in system.scores
        ]
        return super().frames() | {"results": frame_of(results), "scores": frame_of(scores)}
