"""`ask`: answer questions on a text or a table, and check each answer with SQL."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..agents.llm.settings import LLM
from ..agents.llm.tokens import Estimate
from ..agents.questions.settings import AskSettings, TextSettings
from ..graph.ask.consent import Confirm
from ..graph.ask.given import GivenSource
from ..graph.ask.questions import read_questions
from ..graph.ask.run import AskRun
from ..graph.llm_job import Job, default_llm, required
from ..store.base.errors import InputError
from ..store.base.events import Listener, Notice, warn
from ..store.base.settings import with_keywords
from ..store.base.wording import option_name
from ..store.files.atomic import PathLike, check_output
from ..store.tables.options import ReadOptions
from ..store.text.built_table import check_table_and_folder
from ..tools.answers.answer import Answer
from .blocking import blocking


@dataclass(frozen=True, kw_only=True)
class AskOptions:
    """The questions, how they are put, and where the result goes."""

    question: str | Sequence[str] | None = None
    file: Path | None = None
    sql: str | None = None
    follow_up: bool = False
    after: Answer | None = None
    out: PathLike | None = None
    escape: bool = True
    settings: AskSettings = field(default_factory=AskSettings)
    confirm: Confirm | None = None

    def __post_init__(self) -> None:
        if sum(given is not None for given in (self.question, self.file, self.sql)) > 1:
            raise InputError(
                f"Give only one of a question, a file of them and {option_name('sql')}."
            )
        if self.sql is not None and self.settings.checker is not None:
            raise InputError(f"{option_name('checker')} needs a question to write its own query.")
        if self.follow_up and self.single:
            raise InputError(
                f"{option_name('follow_up')} reads several questions as one conversation, and "
                "there is only one."
            )
        if self.draws and not self.single:
            raise InputError(f"{self.out} holds one chart. For several questions, use `report`.")
        if not isinstance(self.after, Answer | None):
            raise InputError(f"after= takes an earlier answer; got {type(self.after).__name__}.")

    @property
    def single(self) -> bool:
        return isinstance(self.question, str) or self.sql is not None

    @property
    def draws(self) -> bool:
        return self.out is not None and Path(self.out).suffix.lower() in (".png", ".svg")

    @property
    def is_empty(self) -> bool:
        return self.question is None and self.file is None and self.sql is None

    def questions(self, listener: Listener) -> list[str]:
        if self.is_empty:
            raise InputError(
                "Give a question in quotes, --questions FILE or --sql QUERY. With none, `ask` "
                "holds a conversation, but only on a terminal."
            )
        given = self.file or self.question
        return [] if given is None else read_questions(given, listener)

    def open(self, source: GivenSource, job: Callable[[], Job], listener: Listener) -> AskRun:
        if self.sql is None:
            job()  # A missing LLM is named before a large source is read.
        run = AskRun.open(
            source, self.settings, listener, job, confirm=self.confirm, only_for=self.sql
        )
        run.source = replace(run.source, inputs=(*run.source.inputs, self.file))
        if self.draws:
            check_output(self.out or "", run.source.inputs)
        elif self.out is not None:
            check_table_and_folder(self.out, run.source.inputs)
        return run


class NotebookAnswers(list[Answer]):
    """A list that a notebook shows as tables."""

    def _repr_html_(self) -> str:
        from ..views.report.documents import answers_html

        return answers_html(self)


class NotebookAnswer(Answer):
    def _repr_html_(self) -> str:
        return NotebookAnswers([self])._repr_html_()


@with_keywords
async def aask(
    source: Any = None,
    question: str | Sequence[str] | None = None,
    *,
    llm: LLM | None = None,
    sql: str | None = None,
    also: Any = None,
    reference: Any = None,
    after: Answer | None = None,
    follow_up: bool = False,
    settings: AskSettings,
    text: TextSettings,
    reading: ReadOptions,
    out: PathLike | None = None,
    run: PathLike | None = None,
) -> Any:
    """An `Answer` to a question, or a list of them to a list of questions, asked concurrently.

    Args:
        source: A table (a path, a frame, or what `tabulate` returned), a database, a workbook, a
            folder of tables, a mapping of names to tables, or anything that `tabulate` takes.
        question: One, or a list.
        llm: By default, the one that TABTHINK_LLM names.
        sql: Your own SELECT, which is run in place of a question, with no LLM.
        also: More files, or a mapping of names to tables.
        reference: A trusted table on which the query is run too.
        after: The answer that the question follows up.
        follow_up: Read a list of questions as one conversation.
        {settings}
        out: Where to write the result: a table, or a chart as .png or .svg.
        run: The run folder, from which the same call resumes.

    Example:
        >>> ask({"sales": sales, "shops": shops}, "Which shop sold most?", llm=llm).answer
        >>> ask("sales.csv", sql="SELECT sum(amount) FROM data").answer
    """
    if text.recall is not None and question is None and sql is None:
        source, question = None, source
    if question is None and sql is None:
        raise InputError("Give a question, a list of them, or sql=.")
    asking = AskOptions(
        question=question, sql=sql, follow_up=follow_up, after=after, out=out, settings=settings
    )
    given = GivenSource(source, text, reading, also=also, reference=reference)
    answers = await ask_source(
        given, asking, lambda: Job(required(llm or default_llm()), run, warn), warn
    )
    if not answers[0].complete:
        warn(Notice(answers[0].warnings[0], "warning"))
    shown = NotebookAnswers(NotebookAnswer.model_construct(**dict(answer)) for answer in answers)
    return shown[0] if asking.single else shown


ask = blocking(aask)


async def ask_source(
    source: GivenSource, asking: AskOptions, job: Callable[[], Job], listener: Listener
) -> list[Answer]:
    texts, earlier = asking.questions(listener), asking.after.conversation() if asking.after else []
    async with asking.open(source, job, listener) as run:
        if asking.sql is None:
            answers = await run.ask(texts, earlier, follow_up=asking.follow_up)
        else:
            answers = [await run.sql(asking.sql)]
        if asking.draws:
            from ..views.report.documents import write_chart

            answers[0].out = Path(asking.out or "")
            write_chart(answers[0], answers[0].out)
        elif asking.out is not None:
            written = answers[0] if asking.single else answers
            await run.write(written, Path(asking.out), escape=asking.escape)
    return answers


def estimate_answers(source: GivenSource, asking: AskOptions, job: Job) -> Estimate:
    texts = asking.questions(job.listener)
    return asking.open(source, lambda: job, job.listener).estimate(texts)
