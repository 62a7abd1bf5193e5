"""`ask`: answer questions on a text or a table, and check each answer with SQL."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from ..agents.llm.prompt import Prompt
from ..agents.llm.settings import LLM
from ..agents.llm.tokens import Estimate
from ..agents.questions.answerer import answer_from_table
from ..agents.questions.settings import Extraction, Profile, RowPer
from ..graph.ask.extraction import TablePlan, each
from ..graph.ask.graph import TABLE_TOKENS, QueryContext, answer_question, prepare
from ..graph.ask.job import TextOptions
from ..graph.ask.sources import OpenedSource, open_source
from ..graph.llm_job import Job, required
from ..store.base.errors import InputError
from ..store.base.events import Listener, Notice, warn
from ..store.files.atomic import PathLike
from ..store.tables.source import open_table
from ..store.tables.writing import write_table
from ..store.text.built_table import check_table_and_folder
from ..store.text.columns import ColumnsLike
from ..store.text.documents import TABLE_SUFFIXES, read_text
from ..tools.answers.answer import Answer, answer_numbers, write_answer
from ..tools.answers.changed_table import changed_built, changed_frame
from ..tools.answers.queried_table import QueriedTable
from ..tools.sql.execution import CHANGE_KINDS
from ..tools.sql.table import Table
from .blocking import blocking

_LONGEST_QUESTION = 2000


@dataclass(frozen=True)
class AskOptions:
    """The questions, and where the result goes."""

    question: str | Sequence[str] | None = None
    file: Path | None = None
    out: PathLike | None = None
    escape: bool = True
    table_tokens: int = TABLE_TOKENS

    @property
    def single(self) -> bool:
        return isinstance(self.question, str)

    def questions(self, listener: Listener) -> list[str]:
        if (self.question is None) == (self.file is None):
            raise InputError("Give either a question, in quotes, or --questions FILE.")
        given = _read_questions(self.file, listener) if self.file else self.question or []
        questions = [given] if isinstance(given, str) else list(given)
        if not questions or not all(isinstance(q, str) and q.strip() for q in questions):
            raise InputError(
                f"{self.file or 'The list'} holds no question, or an empty one."
                if not self.single
                else "The question is empty."
            )
        if any(len(question) > _LONGEST_QUESTION for question in questions):
            raise InputError(
                f"A question can have up to {_LONGEST_QUESTION:,} characters. The text to ask "
                "about goes first, as the source."
            )
        return [question.strip().encode(errors="replace").decode() for question in questions]


async def aask(
    source: Any,
    question: str | Sequence[str],
    *,
    llm: LLM | None = None,
    columns: ColumnsLike | None = None,
    key: str | None = None,
    text_column: str | None = None,
    id: str | None = None,
    keep: Sequence[str] = (),
    corrections: Any = None,
    limit: int | None = None,
    row_per: RowPer | None = None,
    chunk_size: int = Extraction.chunk_size,
    small_model: bool = False,
    drop_unsupported: bool = False,
    table_tokens: int = TABLE_TOKENS,
    out: PathLike | None = None,
    run: PathLike | None = None,
) -> Any:
    """An `Answer` to a question, or a list of them to a list of questions, asked concurrently.

    `source` is a table (a path, a frame, or what `tabulate` returned) or anything that `tabulate`
    takes. The keywords are the options of `tabthink ask`.
    """
    given = TextOptions.of(source, **locals())
    asking = AskOptions(question, out=out, table_tokens=table_tokens)
    answers = await ask_source(given, asking, Job(required(llm), run, warn))
    if not answers[0].complete:
        warn(Notice(answers[0].warnings[0], "warning"))
    return answers[0] if asking.single else answers


ask = blocking(aask)


async def ask_source(source: TextOptions, asking: AskOptions, job: Job) -> list[Answer]:
    listener = job.listener
    questions, opened = asking.questions(listener), open_source(source, listener)
    _check_out(source, asking, opened)
    async with job.start("ask", opened.identity, {}) as (folder, client):
        numbers = answer_numbers(folder)
        for question in questions:
            numbers.setdefault(question, len(numbers))
        folder.write_json("questions.json", list(numbers))
        context = QueryContext(
            client,
            lambda: opened.queried(folder, client, listener),
            source.extraction.profile,
            asking.table_tokens,
        )

        async def answer(question: str) -> Answer:
            found = await answer_question(question, context)
            found.number, found.run, found.usage = numbers[question], folder.path, client.usage
            write_answer(folder, found)
            return found

        answers = await each(questions, answer, "Answering", client, listener)
        queried = (await context.prepared()).queried
    for found in answers:
        found.usage = client.usage
    if asking.out is not None and asking.single:
        _write_result(Path(asking.out), answers[0], queried, asking.escape, listener)
    elif asking.out is not None:
        write_table(asking.out, _summary(answers), escape=asking.escape, listener=listener)
        answers[-1].out = Path(asking.out)
    return answers


def estimate_answers(source: TextOptions, asking: AskOptions, job: Job) -> Estimate:
    questions, opened = asking.questions(job.listener), open_source(source, job.listener)
    _check_out(source, asking, opened)
    requests = _requests(opened, questions, source.extraction.profile, asking.table_tokens)
    if isinstance(opened.content, TablePlan):
        job.listener(
            Notice(f"Each question also sends the table, up to {asking.table_tokens:,} tokens.")
        )
    return job.estimate("ask", opened.identity, requests, {"questions": len(questions)})


def _check_out(source: TextOptions, asking: AskOptions, opened: OpenedSource) -> None:
    if asking.out is not None:
        read = opened.content.corpus.paths if isinstance(opened.content, TablePlan) else ()
        check_table_and_folder(asking.out, [*source.inputs(), *read, asking.file])


def _requests(
    opened: OpenedSource, questions: list[str], profile: Profile, table_tokens: int
) -> Iterator[Prompt[Any]]:
    queried = opened.content
    if isinstance(queried, TablePlan):
        yield from queried.requests()
        names = [column.name for column in queried.columns or ()] or ["name"]
        queried = QueriedTable(Table(pl.DataFrame(schema=dict.fromkeys(names, pl.String))), "")
    prepared = prepare(queried, profile, table_tokens)
    for question in questions:
        yield prepared.writer.request(question)
        if prepared.text is not None:
            label = queried.table.label
            yield answer_from_table(prepared.text, label, question, profile)


def _read_questions(path: Path, listener: Listener) -> list[str]:
    if path.suffix.lower() in TABLE_SUFFIXES:
        raw = open_table(path, listener=listener).read()
        return raw.cells(raw.find("question")).drop_nulls().cast(pl.String).to_list()
    lines = (line.strip() for line in read_text(path, listener).split("\n"))
    return [line for line in lines if line and (line[0] != "#" or line[-1] == "?")]


def _write_result(
    out: Path, answer: Answer, queried: QueriedTable, escape: bool, listener: Listener
) -> None:
    request, frame = answer.request, answer.frame
    if request is None or frame is None:
        listener(Notice(f"There is no answer, so {out} was not written.", "warning"))
        return
    answer.out = out
    if request.kind in CHANGE_KINDS:
        result = queried.engine.run(request)
        if queried.built is not None:
            changed = changed_built(queried.built, queried.table, request, result)
            changed.save(out, escape=escape, listener=listener)
            return
        if queried.gaps:
            listener(Notice(f"{out} will not record that its source is incomplete.", "warning"))
        untyped = queried.written is not None and set(queried.written.dtypes) == {pl.String}
        if queried.written is not None and not (untyped and out.suffix.lower() == ".parquet"):
            frame = changed_frame(queried.written, queried.table, request, result)
    write_table(out, frame, escape=escape, listener=listener)


def _summary(answers: list[Answer]) -> pl.DataFrame:
    def text(value: Any) -> str | None:
        plain = value is None or isinstance(value, str)
        return value if plain else json.dumps(value, ensure_ascii=False)

    names = (
        "question", "answer", "status", "complete", "llm_answer", "words", "basis", "reason", "sql",
        "parameters", "warnings",
    )  # fmt: skip
    return pl.DataFrame(
        [pl.Series(name, [text(getattr(a, name)) for a in answers], pl.String) for name in names]
    )
