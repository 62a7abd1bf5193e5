"""A review: questions with their SQL, in a TOML file that a person can edit, and its replay.

title = "Monthly review"

[[question]]
question = "Show revenue by month."
sql = "SELECT month, sum(price) AS revenue FROM sales GROUP BY 1 ORDER BY 1"
"""

import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Self

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...store.base.errors import InputError
from ...store.base.events import Listener
from ...store.base.wording import option_name
from ...store.files.atomic import writing_file
from ...store.files.manifest import Format
from ...store.text.documents import read_text
from ...tools.answers.answer import Answer
from ...tools.sql.query import CHANGE_KINDS
from .questions import read_questions
from .run import AskRun

FORMAT: Format[dict[str, Any]] = Format("review")


class SavedQuestion(BaseModel):
    """Without `sql` or parts, it is put to the LLM if there is one."""

    model_config = ConfigDict(extra="forbid")

    question: str = Field(min_length=1)
    sql: str | None = None
    assumptions: list[str] = []
    dates_of: date | None = None
    """The day that was taken for today when the query was written, if that mattered."""
    reason: str | None = None
    """Why no query answers it."""
    part: list["SavedQuestion"] = []
    """The several queries of a question such as "why"."""

    @property
    def is_open(self) -> bool:
        return not (self.sql or self.part)

    @property
    def assumed(self) -> list[str]:
        """For a replay. One that gives a number or a date may no longer be true."""
        return [
            f"When the query was written: {text}" if any(map(str.isdigit, text)) else text
            for text in self.assumptions
        ]

    @classmethod
    def of(cls, answer: Answer) -> Self:
        """Prose is not kept: next month's numbers might make its words false."""
        if answer.parts:
            parts = list(map(SavedQuestion.of, answer.parts))
            return cls(question=answer.question, assumptions=answer.assumptions, part=parts)
        if answer.request is not None and answer.request.kind in CHANGE_KINDS:
            return cls(question=answer.question, reason="A report changes no table.")
        return cls(
            question=answer.question,
            sql=answer.sql,
            assumptions=answer.assumptions,
            dates_of=answer.today,
            reason=None if answer.sql else answer.reason,
        )


class Review(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: str | None = None
    question: list[SavedQuestion] = Field(min_length=1)

    @classmethod
    def read(cls, given: str | Sequence[str] | Path, listener: Listener) -> Self:
        """From a saved review, or from any questions that `ask` takes."""
        if not isinstance(given, Path) or given.suffix.lower() != ".toml":
            return cls(
                question=[SavedQuestion(question=q) for q in read_questions(given, listener)]
            )
        try:
            stored = tomllib.loads(read_text(given, listener))
            return cls.model_validate(FORMAT.migrated(stored, stored.pop("format", 1), given))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{given} is not valid TOML: {error}.", file=str(given)) from None
        except ValidationError as error:
            first = error.errors()[0]
            place = " ".join(str(p + 1) if isinstance(p, int) else p for p in first["loc"])
            raise InputError(f"{given}, {place}: {first['msg']}.", file=str(given)) from None

    def save(self, path: Path) -> None:
        """Each question is written apart, so that none is packed into one line."""
        head = {"format": FORMAT.number, **self.model_dump(include={"title"}, exclude_none=True)}
        blocks = [tomli_w.dumps(head)]
        for saved in self.question:
            blocks += [_block("question", saved), *(_block("question.part", p) for p in saved.part)]
        with writing_file(path) as temporary:
            temporary.write_text("\n".join(blocks), encoding="utf-8")


def _block(name: str, saved: SavedQuestion) -> str:
    fields = saved.model_dump(exclude_defaults=True, exclude={"part"})
    return f"[[{name}]]\n{tomli_w.dumps(fields, multiline_strings=True)}"


@dataclass(frozen=True)
class AnsweredReview:
    review: Review
    """With the queries that the LLM has just written."""
    answers: list[Answer]
    failed: list[Answer]
    """Those whose saved query no longer runs, or that have none and no LLM to write one."""


async def answer_review(
    review: Review, run: AskRun, heard: Callable[[Answer], object], *, with_llm: bool
) -> AnsweredReview:
    """A question that fails leaves the others standing. `heard` gets each answer in turn."""
    texts = [saved.question for saved in review.question if saved.is_open and with_llm]
    written = iter(await run.ask(texts) if texts else ())
    answers, kept, failed = [], [], list[Answer]()
    for saved in review.question:
        if saved.is_open and with_llm:
            answers.append(next(written))
            kept.append(SavedQuestion.of(answers[-1]))
        else:
            answers.append(await _replayed(saved, run, failed))
            kept.append(saved)
        heard(answers[-1])
    return AnsweredReview(review.model_copy(update={"question": kept}), answers, failed)


async def _replayed(saved: SavedQuestion, run: AskRun, failed: list[Answer]) -> Answer:
    def refused(reason: str) -> Answer:
        return Answer(question=saved.question, status="unanswerable", reason=reason, sql=saved.sql)

    if saved.part:
        parts = [await _replayed(part, run, failed) for part in saved.part]
        return Answer(
            question=saved.question, status="sql_only", parts=parts, assumptions=saved.assumed
        )
    if saved.reason and not saved.sql:
        return refused(saved.reason)
    try:
        if not saved.sql:
            raise InputError(f"It has no SQL yet. Add {option_name('llm')} to have it written.")
        answer = await run.sql(saved.sql)
    except InputError as error:
        failed.append(refused(str(error)))
        return failed[-1]
    update: dict[str, Any] = {"question": saved.question, "assumptions": saved.assumed}
    if answer.today is None and saved.dates_of not in (None, run.settings.today or date.today()):
        stale = f"Its dates were written for {saved.dates_of}, and do not move with today's date."
        update["warnings"] = [stale, *answer.warnings]
    return answer.model_copy(update=update)
