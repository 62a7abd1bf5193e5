"""A conversation with a source: one run, and one question after another."""

import asyncio
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Protocol

from ..agents.questions.conversation import UserQuestion
from ..graph.ask.given import GivenSource
from ..graph.ask.questions import read_questions
from ..graph.llm_job import Job
from ..store.base.errors import InputError
from ..store.base.events import Notice
from ..store.base.wording import option_name
from ..tools.answers.answer import Answer
from .ask import AskOptions


class Partner(Protocol):
    def questions(self, reading: str) -> Iterator[str]: ...
    def waiting(self) -> AbstractContextManager[None]: ...
    def show(self, answer: Answer) -> None: ...


def converse(source: GivenSource, asking: AskOptions, job: Job, partner: Partner) -> None:
    """The event loop rests while the user types, so that Ctrl-C works as at any prompt."""
    if asking.out is not None:
        raise InputError(f"{option_name('out')} needs a question, or a file of them.")
    with partner.waiting():
        run, last = asking.open(source, lambda: job, job.listener), None
    with asyncio.Runner() as loop:
        try:
            loop.run(run.start())
            for typed in partner.questions(run.source.reading):
                try:
                    [text] = read_questions(typed, job.listener)
                except InputError as error:
                    job.listener(Notice(str(error), "warning"))
                    continue
                with partner.waiting():
                    question = UserQuestion(text, last.conversation() if last else ())
                    last = loop.run(run.answer(question))
                partner.show(last)
        finally:
            loop.run(run.close())
