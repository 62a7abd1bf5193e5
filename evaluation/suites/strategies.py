"""The ways to answer a suite. Each sees the facts and the questions, and nothing of the gold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...agents.llm.client import Client
from ...agents.llm.prompt import Prompt
from ...agents.llm.tokens import count_tokens
from ...agents.questions import answerer
from ...agents.questions.answerer import Form, OwnAnswer
from ...agents.questions.guides import writer_guide
from ...agents.questions.settings import AskSettings, Extraction
from ...graph.ask.extraction import TablePlan, build_table, each
from ...graph.ask.graph import QueryContext, answer_question
from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice
from ...store.text.built_table import BuiltTable
from ...store.text.columns import SOURCE_ID, ColumnSpec
from ...store.text.documents import Corpus, Document
from ...tools.answers.queried_table import QueriedTable
from ...tools.answers.table_set import TableSet
from ...tools.sql.pipe_table import read_pipe_table
from ...tools.sql.table import json_value
from .facts import LEVELS
from .formats import Suite, SystemAnswer, SystemTable
from .forms import answer_in_form

STRATEGIES = (*LEVELS, "pre_instruction", "table_sql")
_TOKENS_FOR_EACH_ENTITY = {"names": 10, "verdict": 10, "pairs": 20}


@dataclass(frozen=True)
class SuitePrompt:
    id: str
    question: str
    form: Form


@dataclass(frozen=True)
class SuiteInputs:
    """What a strategy may see of a suite."""

    facts: dict[str, str]
    plural: str
    key: str
    columns: tuple[ColumnSpec, ...]
    prompts: list[SuitePrompt]
    extraction: Extraction

    @classmethod
    def of(cls, suite: Suite, *, small_model: bool = False) -> "SuiteInputs":
        reference, prompts = (
            suite.reference,
            [SuitePrompt(q.id, q.question, q.form) for q in suite.questions],
        )
        columns = tuple(reference.columns)
        extraction = Extraction(row_per="paragraph", small_model=small_model)
        return cls(suite.facts, reference.plural, reference.key, columns, prompts, extraction)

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
        request = answerer.pre_instruction(facts, self.plural, [c.name for c in self.columns])
        return self._limited(request, 64 + count_tokens(facts))

    def _limited(self, request: Prompt[Any], needed: int) -> Prompt[Any]:
        limit = self.extraction.profile.reply_limit(needed, request.max_tokens)
        return replace(request, max_tokens=limit)

    def table_plan(self) -> TablePlan:
        corpus = Corpus([Document("facts", self.at("natural"))], "the suite's natural text")
        return TablePlan(corpus, self.columns, self.key, self.extraction)

    def requests(self, strategy: str) -> Iterator[Prompt[Any]]:
        """What a dry run counts; prompts that hold a built table are stood in for."""
        if strategy == "table_sql":
            yield from self.table_plan().requests()
            sample = self.at("table")[:1500]
            guide = writer_guide(
                sql=False, several=False, short=self.extraction.profile.short_prompts
            )
            yield from (
                Prompt("write_request", f"{sample}\n{p.question}", str, guide) for p in self.prompts
            )
            return
        if strategy == "pre_instruction":
            yield self.pre_instruction()
            facts = f"{self.at('natural')}\n\n{self.at('table')}"
        else:
            facts = self.at(strategy)
        yield from (self.direct(facts, prompt) for prompt in self.prompts)


@dataclass(frozen=True)
class Outcome:
    answers: list[SystemAnswer]
    table: SystemTable | None = None
    table_call: str | None = None
    built: BuiltTable | None = None


async def run_strategy(
    name: str, inputs: SuiteInputs, client: Client, listener: Listener
) -> Outcome:
    if name == "table_sql":
        return await _table_and_sql(inputs, client, listener)
    if name != "pre_instruction":
        return Outcome(await _directly(name, inputs.at(name), inputs, client, listener))
    # Whatever the model wrote stays in its context, as in a conversation, even if it was cut off.
    reply = await client.ask(inputs.pre_instruction())
    answers = await _directly(
        name, f"{inputs.at('natural')}\n\n{reply.text}", inputs, client, listener
    )
    table = SystemTable(strategy=name, rows=_rows(read_pipe_table(reply.text), inputs.columns))
    return Outcome(answers, table, reply.key)


def _rows(lines: list[list[str]], columns: Sequence[ColumnSpec]) -> list[dict[str, Any]]:
    """A first line is the header if it names a column; the model may have left the header out."""
    header = [column.name for column in columns]
    spoken = {name.lower().replace("_", " ") for name in header}
    if lines and any(cell.lower().replace("_", " ") in spoken for cell in lines[0]):
        header, *lines = lines
    return [dict(zip(header, line, strict=False)) for line in lines]


async def _directly(
    name: str, facts: str, inputs: SuiteInputs, client: Client, listener: Listener
) -> list[SystemAnswer]:
    async def answer(prompt: SuitePrompt) -> SystemAnswer:
        reply = await client.ask(inputs.direct(facts, prompt))
        given = SystemAnswer(id=prompt.id, strategy=name, error=reply.cause, calls=[reply.key])
        if reply.value is not None:
            given.answer, given.rationale = reply.value.value, reply.value.rationale
        return given

    answers = await each(inputs.prompts, answer, name, client, listener)
    if any(given.error == "context_overflow" for given in answers):
        text = (
            f"The facts of `{name}` overflow the LLM's context. Use a suite with fewer --entities."
        )
        listener(Notice(text, "warning"))
    return answers


async def _table_and_sql(inputs: SuiteInputs, client: Client, listener: Listener) -> Outcome:
    built = await build_table(inputs.table_plan(), client, listener)
    queried = QueriedTable.of_built(built, "")

    async def load() -> TableSet:
        return TableSet.of(queried)

    # The LLM's own answer never changes SQL's, so it is not bought.
    context = QueryContext(
        client, load, AskSettings(0, requests_only=True), inputs.extraction.profile
    )

    async def answer(prompt: SuitePrompt) -> SystemAnswer:
        found = await answer_question(prompt.question, context)
        calls = [step.call for step in found.steps if step.call]
        given = SystemAnswer(id=prompt.id, strategy="table_sql", request=found.request, calls=calls)
        if found.request is None or found.status == "unanswerable":
            given.error = found.reason
        else:
            given.answer, given.rationale = answer_in_form(
                queried.engine, found.request, prompt.form
            )
        return given

    answers = await each(inputs.prompts, answer, "table_sql", client, listener)
    rows = [
        {n: json_value(v) for n, v in row.items()} for row in built.frame.drop(SOURCE_ID).to_dicts()
    ]
    return Outcome(answers, SystemTable(strategy="table_sql", rows=rows), built=built)
