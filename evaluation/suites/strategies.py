"""The ways to answer a made suite. Each sees the facts and the questions, and none the gold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from ...agents.llm.client import Client
from ...agents.llm.prompt import Prompt
from ...agents.llm.tokens import count_tokens
from ...agents.questions import answerer
from ...agents.questions.answerer import Form, OwnAnswer
from ...agents.questions.conversation import UserQuestion
from ...agents.questions.guides import Offer, writer_guide
from ...agents.questions.settings import AskSettings, TextSettings
from ...graph.ask.concurrency import each
from ...graph.ask.extraction import TablePlan, build_table
from ...graph.ask.plain_table import plain_table
from ...graph.ask.run import AskRun
from ...graph.ask.sources import OpenedSource
from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice
from ...store.base.wording import option_name
from ...store.runs.run_folder import RunFolder
from ...store.tables.raw import RawTable
from ...store.text.built_table import BuiltTable
from ...store.text.columns import SOURCE_ID, ColumnSpec
from ...store.text.documents import Corpus, Document
from ...tools.answers.queried_table import QueriedTable
from ...tools.answers.table_set import TableSet
from ...tools.sql.pipe_table import read_pipe_table
from ...tools.sql.table import Table, json_value
from .answers import SystemAnswer, SystemTable
from .facts import LEVELS
from .formats import Suite
from .forms import answer_in_form
from .settings import RunSettings

_TOKENS_FOR_EACH_ENTITY = {"names": 10, "verdict": 10, "pairs": 20}
_ANY_COLUMN = "if there are several, with | between them"


@dataclass(frozen=True)
class Outcome:
    answers: list[SystemAnswer]
    table: SystemTable | None = None
    table_call: str | None = None
    built: BuiltTable | None = None


class Strategies(Protocol):
    """The ways to answer one suite."""

    @property
    def names(self) -> Sequence[str]: ...

    def prompts(self, name: str) -> Iterator[Prompt[Any]]:
        """What a dry run counts."""

    async def run(self, name: str, folder: RunFolder, client: Client) -> Outcome: ...


@dataclass(frozen=True)
class SuitePrompt:
    id: str
    question: str
    form: Form


@dataclass(frozen=True)
class MadeStrategies:
    """It holds only what a strategy may see: of the reference table, no more than its header."""

    facts: dict[str, str]
    plural: str
    key: str
    columns: list[str]
    questions: list[SuitePrompt]
    extraction: TextSettings
    listener: Listener

    names = (*LEVELS, "pre_instruction", "table_sql")

    @classmethod
    def of(cls, suite: Suite, settings: RunSettings, listener: Listener) -> "MadeStrategies":
        reference = suite.reference
        return cls(
            suite.facts,
            reference.plural,
            reference.key,
            [column.name for column in reference.columns],
            [SuitePrompt(q.id, q.question, q.form) for q in suite.questions],
            TextSettings(row_per="paragraph", small_model=settings.small_model),
            listener,
        )

    def at(self, level: str) -> str:
        if level not in self.facts:
            raise InputError(f"The suite has no facts at the level {level!r}.")
        return self.facts[level]

    def direct(self, facts: str, prompt: SuitePrompt) -> Prompt[OwnAnswer]:
        request = answerer.answer_from_facts(facts, prompt.question, prompt.form)
        entities = self.facts.get("natural", "").count("\n\n") + 1
        return self._limited(request, 32 + entities * _TOKENS_FOR_EACH_ENTITY.get(prompt.form, 0))

    def pre_instruction(self) -> Prompt[str]:
        facts = self.at("natural")
        request = answerer.pre_instruction(facts, self.plural, self.columns)
        return self._limited(request, 64 + count_tokens(facts))

    def _limited(self, request: Prompt[Any], needed: int) -> Prompt[Any]:
        limit = self.extraction.profile.reply_limit(needed, request.max_tokens)
        return replace(request, max_tokens=limit)

    def table_plan(self) -> TablePlan:
        corpus = Corpus([Document("facts", self.at("natural"))], "the suite's natural text")
        columns = tuple(
            ColumnSpec(name=name, description="" if name == self.key else _ANY_COLUMN)
            for name in self.columns
        )
        return TablePlan(corpus, columns, self.key, self.extraction)

    def prompts(self, name: str) -> Iterator[Prompt[Any]]:
        """Those that hold a built table are stood in for."""
        if name == "table_sql":
            yield from self.table_plan().requests()
            sample = self.at("table")[:1500]
            guide = writer_guide(
                Offer(None, short=self.extraction.profile.short_prompts, bare=True)
            )
            yield from (
                Prompt("write_request", f"{sample}\n{p.question}", str, guide)
                for p in self.questions
            )
            return
        if name == "pre_instruction":
            yield self.pre_instruction()
            facts = f"{self.at('natural')}\n\n{self.at('table')}"
        else:
            facts = self.at(name)
        yield from (self.direct(facts, prompt) for prompt in self.questions)

    async def run(self, name: str, folder: RunFolder, client: Client) -> Outcome:
        if name == "table_sql":
            return await _table_and_sql(self, folder, client)
        if name != "pre_instruction":
            return Outcome(await _directly(name, self.at(name), self, client))
        # Whatever the model wrote stays in its context, as in a conversation, even if cut off.
        reply = await client.ask(self.pre_instruction())
        answers = await _directly(name, f"{self.at('natural')}\n\n{reply.text}", self, client)
        table = SystemTable(strategy=name, rows=_rows(read_pipe_table(reply.text), self.columns))
        return Outcome(answers, table, reply.key)


def _rows(lines: list[list[str]], header: Sequence[str]) -> list[dict[str, Any]]:
    """A first line is the header if it names a column; the model may have left the header out."""
    spoken = {name.lower().replace("_", " ") for name in header}
    if lines and any(cell.lower().replace("_", " ") in spoken for cell in lines[0]):
        header, *lines = lines
    return [dict(zip(header, line, strict=False)) for line in lines]


async def _directly(
    name: str, facts: str, inputs: MadeStrategies, client: Client
) -> list[SystemAnswer]:
    async def answer(prompt: SuitePrompt) -> SystemAnswer:
        reply = await client.ask(inputs.direct(facts, prompt))
        given = SystemAnswer(id=prompt.id, strategy=name, error=reply.cause, calls=[reply.key])
        if reply.value is not None:
            given.answer, given.rationale = reply.value.value, reply.value.rationale
        return given

    answers = await each(inputs.questions, answer, name, client, inputs.listener)
    if any(given.error == "context_overflow" for given in answers):
        text = (
            f"The facts of `{name}` overflow the LLM's context. Use a suite with a lower "
            f"{option_name('entities')}."
        )
        inputs.listener(Notice(text, "warning"))
    return answers


async def _table_and_sql(inputs: MadeStrategies, folder: RunFolder, client: Client) -> Outcome:
    built = await build_table(inputs.table_plan(), client, inputs.listener)
    # The cells come as text, and are typed as those of a CSV file would be.
    cells = built.frame.drop(SOURCE_ID)
    queried = QueriedTable(Table(cells, inputs.key), "")
    if len(cells):
        raw = RawTable(cells, np.arange(len(cells)), "the built table")
        queried = plain_table(inputs.key, raw, None, lambda _: None)

    tables, profile = TableSet.of(queried), replace(inputs.extraction.profile, adds_columns=False)
    # The LLM's own answer never changes SQL's, so it is not bought.
    settings = AskSettings(0, requests_only=True, bare=True)
    run = AskRun(OpenedSource(tables, dict, profile=profile), settings, inputs.listener)

    async def answer(prompt: SuitePrompt) -> SystemAnswer:
        found = await run.answer(UserQuestion(prompt.question))
        calls = [step.call for step in found.steps if step.call]
        given = SystemAnswer(id=prompt.id, strategy="table_sql", request=found.request, calls=calls)
        if found.request is None or found.status == "unanswerable":
            given.error = found.reason
        else:
            given.answer, given.rationale = answer_in_form(tables, found.request, prompt.form)
        return given

    async with run.within(folder, client):
        answers = await each(inputs.questions, answer, "table_sql", client, inputs.listener)
    rows = [{n: json_value(v) for n, v in row.items()} for row in cells.to_dicts()]
    return Outcome(answers, SystemTable(strategy="table_sql", rows=rows), built=built)
