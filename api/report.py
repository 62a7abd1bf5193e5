"""`report`: answer a file of questions as a page or a workbook, and replay it with no LLM."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from ..agents.llm.settings import LLM
from ..agents.llm.tokens import Estimate
from ..agents.questions.settings import AskSettings, TextSettings
from ..graph.ask.consent import Confirm
from ..graph.ask.given import GivenSource
from ..graph.ask.review import Review, answer_review
from ..graph.ask.run import AskRun
from ..graph.llm_job import Job, default_llm, required
from ..store.base.errors import InputError
from ..store.base.events import Listener, Notice, warn
from ..store.base.settings import with_keywords
from ..store.base.wording import option_name
from ..store.files.atomic import PathLike, check_output
from ..store.tables.options import ReadOptions
from ..tools.answers.answer import Answer
from ..views.report.documents import REPORT_SUFFIXES, Section, answers_html, write_report
from .blocking import blocking


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    questions: Path | Sequence[str]
    out: Path
    save: Path | None = None
    title: str | None = None
    settings: AskSettings = field(default_factory=AskSettings)
    confirm: Confirm | None = None

    def __post_init__(self) -> None:
        if self.out.suffix.lower() not in REPORT_SUFFIXES:
            raise InputError(
                f"Cannot write {self.out}: a report's name must end in .html or .xlsx."
            )
        if self.save is not None and self.save.suffix.lower() != ".toml":
            raise InputError(f"Cannot write {self.save}: {option_name('save')} takes a .toml file.")


@dataclass(frozen=True)
class WrittenReport:
    answers: list[Answer]
    failed: list[Answer]
    """The answers whose saved query no longer runs, or that have no query yet."""
    out: Path
    saved: Path | None

    def to_json(self) -> dict[str, Any]:
        return {
            "answers": [answer.to_json() for answer in self.answers],
            "failed": [answer.question for answer in self.failed],
            "out": str(self.out),
            "saved": self.saved and str(self.saved),
        }

    def _repr_html_(self) -> str:
        return answers_html(self.answers)


@with_keywords
async def areport(
    source: Any,
    questions: PathLike | Sequence[str],
    *,
    out: PathLike,
    save: PathLike | None = None,
    title: str | None = None,
    llm: LLM | None = None,
    also: Any = None,
    settings: AskSettings,
    text: TextSettings,
    reading: ReadOptions,
    run: PathLike | None = None,
) -> WrittenReport:
    """Answer questions as one page or workbook. It returns their `answers`, and those `failed`.

    Args:
        source: Anything that `ask` takes.
        questions: A list, a file of them, or a .toml file that `save` wrote, which needs no LLM.
        out: The .html or .xlsx file to write.
        save: A .toml file in which to keep each question with its SQL.
        title: By default, the saved one, or else the name of `out`.
        llm: By default, the one that TABTHINK_LLM names.
        also: More files, or a mapping of names to tables.
        {settings}
        run: The run folder, from which the same call resumes.

    Example:
        report("may.sqlite", "review.txt", out="may.html", save="review.toml", llm=llm)
        report("june.sqlite", "review.toml", out="june.html")
    """
    options = ReportOptions(
        questions=questions if isinstance(questions, list | tuple) else Path(questions),  # type: ignore[arg-type]
        out=Path(out),
        save=None if save is None else Path(save),
        title=title,
        settings=settings,
    )
    given, llm = GivenSource(source, text, reading, also=also), llm or default_llm()
    job = (lambda: Job(required(llm), run, warn)) if llm else None
    written = await write_answers(given, options, job, warn)
    for answer in written.failed:
        warn(Notice(f"{answer.question!r} failed. {answer.reason}", "warning"))
    return written


report = blocking(areport)


async def write_answers(
    source: GivenSource, options: ReportOptions, job: Callable[[], Job] | None, listener: Listener
) -> WrittenReport:
    review = Review.read(options.questions, listener)
    if job is None and not any(saved.sql or saved.part for saved in review.question):
        raise InputError(
            f"These questions have no SQL yet. Add {option_name('llm')} to have it written, and "
            f"{option_name('save')} to keep it."
        )
    title, is_page = options.title or review.title, options.out.suffix.lower() == ".html"
    sections: list[Future[Section]] = []
    async with AskRun.open(source, options.settings, listener, job, confirm=options.confirm) as run:
        check_output(options.out, [*run.source.inputs, options.questions])
        if options.save is not None:
            _check_save(options.save, options.questions, run.source.inputs)
        with ThreadPoolExecutor(1) as painter:  # One, since matplotlib's settings are global.

            def draw(answer: Answer) -> None:
                sections.append(painter.submit(Section(answer, with_chart=is_page).drawn))

            answered = await answer_review(review, run, draw, with_llm=job is not None)
    if options.save is not None:
        answered.review.model_copy(update={"title": title}).save(options.save)
    named = options.out.stem.replace("_", " ").replace("-", " ").capitalize()
    today = options.settings.today or date.today()
    write_report([section.result() for section in sections], options.out, title or named, today)
    return WrittenReport(answered.answers, answered.failed, options.out, options.save)


def estimate_report(source: GivenSource, options: ReportOptions, job: Job) -> Estimate:
    review = Review.read(options.questions, job.listener)
    run = AskRun.open(source, options.settings, job.listener, lambda: job)
    return run.estimate([saved.question for saved in review.question if saved.is_open])


def _check_save(path: Path, questions: object, inputs: Sequence[object]) -> None:
    """A saved review may hold a person's edits, so only a run of that very file replaces it."""
    check_output(path, inputs)
    if path.exists() and not (isinstance(questions, Path) and path.samefile(questions)):
        raise InputError(
            f"{path} exists, and any edits in it would be lost. Give it as the questions, delete "
            f"it, or choose another {option_name('save')}.",
            file=str(path),
        )
