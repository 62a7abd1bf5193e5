"""A conversation with a source: one run, and one question after another."""

import asyncio
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Protocol

from ..agents.questions.conversation import UserQuestion
from ..graph.ask.given import GivenSource
from ..graph.ask.questions import read_questions
from ..graph.ask.run import AskRun
from ..graph.llm_job import Job
from ..store.base.errors import InputError
from ..store.base.events import Notice
from ..store.base.wording import option_name
from ..tools.answers.answer import Answer, OtherReading
from .ask import AskOptions


class Partner(Protocol):
    def questions(self, reading: str) -> Iterator[str]: ...
    def waiting(self) -> AbstractContextManager[None]: ...
    def show(self, answer: Answer) -> None: ...


_COMMANDS = (
    "/save TEXT keeps a definition in your notes, /save alone keeps the last query there, and "
    "/pick N takes another reading of the last question."
)


def converse(source: GivenSource, asking: AskOptions, job: Job, partner: Partner) -> None:
    """The event loop rests while the user types, so that Ctrl-C works as at any prompt."""
    if asking.out is not None:
        raise InputError(f"{option_name('out')} needs a question, or a file of them.")
    with partner.waiting():
        run, last = asking.open(source, lambda: job, job.listener), None
    with asyncio.Runner() as loop:
        try:
            loop.run(run.start())
            for typed in partner.questions(f"{run.source.reading}\n{_COMMANDS}"):
                command, _, rest = typed.partition(" ")
                try:
                    if command == "/save":
                        job.listener(Notice(loop.run(_save(run, rest.strip(), last))))
                        continue
                    if command == "/pick":
                        work = run.pick(*_reading(rest.strip(), last))
                    elif command.startswith("/"):
                        raise InputError(f"There is no command {command}. {_COMMANDS}")
                    else:
                        [text] = read_questions(typed, job.listener)
                        work = run.answer(UserQuestion(text, last.conversation() if last else ()))
                except InputError as error:
                    job.listener(Notice(str(error), "warning"))
                    continue
                with partner.waiting():
                    last = loop.run(work)
                partner.show(last)
        finally:
            loop.run(run.close())


def _reading(number: str, last: Answer | None) -> tuple[Answer, OtherReading]:
    """The reading that the answer took is the first, so the others count from 2."""
    if last is None or not last.other_readings:
        raise InputError("There is no other reading to pick.")
    readings = {str(at): reading for at, reading in enumerate(last.other_readings, 2)}
    if (number := number or "2") not in readings:
        raise InputError(f"Type /pick {' or '.join(readings)}.")
    return last, readings[number]


async def _save(run: AskRun, text: str, last: Answer | None) -> str:
    query = None
    if not text:
        if last is None or last.sql is None:
            raise InputError("There is no query to save. For a definition, type it after /save.")
        # Notes are sent to the LLM, and a typed request's SQL may spell out withheld values.
        query = last.conversation()[-1].query if (await run.tables()).withholds else last.sql
        asked = [f"After {turn.question!r}:" for turn in last.earlier[-1:]]
        assumed = (f"{sentence.rstrip('.')}." for sentence in last.assumptions)
        text = " ".join([*asked, last.question, *assumed, "The checked query is:"])
    run.notes = run.notes.saving(text, query, run.listener)
    return f"Saved the {'query' if query else 'definition'} in {run.notes.path}."
