"""Making a suite of written questions: each gold query is run, and its result is kept."""

import random
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Literal

from ....graph.ask.given import is_server
from ....store.base.errors import InputError
from ....store.base.events import Listener, Notice, Progress
from ....store.base.wording import counted, quoted
from ....store.tables.options import ReadOptions
from ....tools.sql.guard import SqlError
from ....tools.sql.ties import find_ties, rows_of
from ..formats import ImportedQuestion, ImportedSuite, SuiteSource
from .question_file import WrittenQuestion
from .scoring import as_answer, is_right
from .sources import GoldEngine, by_table, content_hash

Flaw = Literal["failed", "empty", "tie", "differs"]

_TASK = "Running gold queries"


@dataclass(frozen=True)
class GoldProblem:
    """What is wrong with a gold query. Only one that failed is left out of the suite."""

    id: str
    line: int
    flaw: Flaw
    reason: str


@dataclass
class Importer:
    folder: Path
    """The questions' paths start here."""
    options: ReadOptions
    today: date
    listener: Listener
    problems: list[GoldProblem] = field(default_factory=list)
    _sources: dict[str, SuiteSource] = field(default_factory=dict)

    def suite(self, written: list[WrittenQuestion], sample: int | None, seed: int) -> ImportedSuite:
        """In a sample, another question is drawn for each whose gold query fails."""
        waiting, wanted = list(written), sample or len(written)
        if sample is not None:
            random.Random(f"sample {seed}").shuffle(waiting)
        kept: dict[str, ImportedQuestion] = {}
        while waiting and len(kept) < wanted:
            drawn, waiting = waiting[: wanted - len(kept)], waiting[wanted - len(kept) :]
            kept |= self._with_gold(drawn)
        self._report(written)
        if not kept:
            file = written[0].line.file
            reason = self.problems[0].reason
            raise InputError(f"Every gold query in {file} fails. The first: {reason}", file=file)
        if sample is not None and len(kept) < sample:
            self.listener(Notice(f"There are only {counted(len(kept), 'question')} to draw."))
        ids = [each.question.id for each in written]
        questions = [kept[id] for id in ids if id in kept]
        sources = {table: self._sources[table] for table in by_table(questions)}
        left_out = tuple(id for id in ids if id not in kept)
        return ImportedSuite(sources, questions, self.today, left_out)

    def _with_gold(self, drawn: list[WrittenQuestion]) -> dict[str, ImportedQuestion]:
        written, kept, done = {each.question.id: each for each in drawn}, {}, 0
        for table, questions in by_table(each.question for each in drawn).items():
            source = self._source(table, written[questions[0].id])
            with GoldEngine(source, self.today, self.listener) as engine:
                for question in questions:
                    if found := self._gold(written[question.id], engine):
                        kept[question.id] = found
                    self.listener(Progress(_TASK, done := done + 1, len(drawn)))
        return kept

    def _source(self, table: str, first: WrittenQuestion) -> SuiteSource:
        if is_server(table):
            told = (
                "a suite's gold answers need data that stays the same. Give a file, not a server."
            )
            raise first.line.error(told, "table")
        path = self.folder / Path(table).expanduser()
        path = path if path.exists() else self.folder / table.replace("\\", "/")
        try:
            hash = content_hash(path)
        except InputError as error:
            hint = f"A `table` is a path from {self.folder.resolve()}."
            raise first.line.error(f"{error} {hint}", "table") from None
        self._sources[table] = SuiteSource(
            table=table,
            path=path.resolve(),
            hash=hash,
            date_order=self.options.date_order,
            decimal=self.options.decimal,
        )
        return self._sources[table]

    def _gold(self, written: WrittenQuestion, engine: GoldEngine) -> ImportedQuestion | None:
        question = written.question

        def note(flaw: Flaw, reason: str) -> None:
            self.problems.append(GoldProblem(question.id, written.line.number, flaw, reason))

        if question.sql is None:
            return question
        try:
            rows = rows_of(engine.run(question.sql))
        except SqlError as error:
            note("failed", " ".join(str(error).split()))
            return None
        ranking = find_ties(question.sql, engine.dialect, engine.run, rows)
        if all(cell is None for row in rows for cell in row):
            note("empty", "Its cells are all null." if rows else "It has no rows.")
        if ranking.cuts_tie:
            free = ranking.least is not None
            note("tie", "Any of the tied rows will do." if free else "Only its own choice will do.")
        gold = question.model_copy(
            update={
                "answer": as_answer(ranking.rows),
                "ranks": ranking.ranks,
                "least": ranking.least,
            }
        )
        own = question.model_copy(update={"sql": None})
        if own.answer is not None and not (
            is_right(own, as_answer(rows)) or is_right(gold, own.answer)
        ):
            note("differs", f"It gives {quoted(as_answer(rows))}, which is taken as the gold.")
        return gold

    def _report(self, written: list[WrittenQuestion]) -> None:
        lines = {each.question.id: each.line for each in written}
        self.problems.sort(key=lambda problem: problem.line)
        verbs = {
            "failed": "fails, so the question is left out",
            "empty": "returns nothing",
            "tie": "cuts a tie",
            "differs": "does not give the `answer` beside it",
        }
        for problem in self.problems:
            line = lines[problem.id]
            text = f"the gold query of {quoted(problem.id)} {verbs[problem.flaw]}. {problem.reason}"
            self.listener(Notice(f"{line.place}: {text}", "warning", line.file, line.number, "sql"))
