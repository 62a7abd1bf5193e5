"""The query graph: build the table, answer in two ways at once, and compare."""

import asyncio
import operator
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from ...agents.llm.client import Client
from ...agents.questions import answerer
from ...agents.questions.request_form import Refusal
from ...agents.questions.request_writer import RequestWriter
from ...agents.questions.settings import Profile
from ...tools.answers.agreement import agrees
from ...tools.answers.answer import SHOWN_ROWS, Answer, AnswerStep, Status
from ...tools.answers.queried_table import QueriedTable
from ...tools.sql.execution import Result
from ...tools.sql.plain_words import describe
from ...tools.sql.query import Query, QueryError
from ..no_langsmith import no_tracing

TABLE_TOKENS = 6000


@dataclass(frozen=True)
class Prepared:
    """A table, with the parts of the prompts that all its questions share."""

    queried: QueriedTable
    writer: RequestWriter
    text: str | None
    """The whole table for a prompt; None if it is too big."""


@dataclass
class QueryContext:
    """What the questions on one source share."""

    client: Client
    load: Callable[[], Awaitable[QueriedTable]]
    """Reads or builds the table. It is called once."""
    profile: Profile
    table_tokens: int = TABLE_TOKENS
    """The biggest table from which the LLM also answers by itself."""
    _prepared: Prepared | None = None
    _lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def prepared(self) -> Prepared:
        async with self._lock:
            if self._prepared is None:
                self._prepared = prepare(await self.load(), self.profile, self.table_tokens)
            return self._prepared


def prepare(queried: QueriedTable, profile: Profile, table_tokens: int) -> Prepared:
    writer = RequestWriter(queried.table, profile)
    return Prepared(queried, writer, answerer.table_for_prompt(queried.table, table_tokens))


class QueryState(TypedDict, total=False):
    question: str
    prepared: Prepared
    own_answer: Any
    no_own_answer: str
    """Why the LLM's own answer cannot be compared."""
    request: Query
    refusal: str
    """Why there is no request, or no result."""
    result: Result
    answer: Answer
    steps: Annotated[list[AnswerStep], operator.add]


async def build_table(state: QueryState, runtime: Runtime[QueryContext]) -> QueryState:
    """Read the table, or have the LLM build it from the text, unless an earlier question did."""
    prepared = await runtime.context.prepared()
    step = AnswerStep(name="build_table", summary=prepared.queried.reading)
    return {"prepared": prepared, "steps": [step]}


async def answer_from_table(state: QueryState, runtime: Runtime[QueryContext]) -> QueryState:
    """The paper's method: the LLM reads the whole table and answers by itself."""
    prepared, context, key = state["prepared"], runtime.context, None
    if prepared.text is None:
        reason = "The table is too big for a prompt."
    else:
        label = prepared.queried.table.label
        reply = await context.client.ask(
            answerer.answer_from_table(prepared.text, label, state["question"], context.profile)
        )
        if reply.value is not None:
            step = AnswerStep(name="answer_from_table", summary=reply.text, call=reply.key)
            return {"own_answer": reply.value.value, "steps": [step]}
        key, reason = reply.key, f"The LLM's own answer was unusable: {reply.detail.rstrip('.')}."
        if reply.cause == "context_overflow":
            reason = "The table is too big for the LLM's context."
    return {
        "no_own_answer": reason,
        "steps": [AnswerStep(name="answer_from_table", summary=reason, call=key)],
    }


async def write_request(state: QueryState, runtime: Runtime[QueryContext]) -> QueryState:
    """The LLM fills in a typed request, from the schema and a few values."""
    reply = await runtime.context.client.ask(state["prepared"].writer.request(state["question"]))
    if isinstance(reply.value, Query):
        step = AnswerStep(name="write_request", summary=describe(reply.value), call=reply.key)
        return {"request": reply.value, "steps": [step]}
    reason = f"The LLM wrote no usable request: {reply.detail.rstrip('.')}."
    if isinstance(reply.value, Refusal):
        reason = reply.value.reason
    return {
        "refusal": reason,
        "steps": [AnswerStep(name="write_request", summary=reason, call=reply.key)],
    }


async def run_sql(state: QueryState, runtime: Runtime[QueryContext]) -> QueryState:
    """Our code compiles the request, and DuckDB answers."""
    if "request" not in state:
        return {"steps": [AnswerStep(name="run_sql", summary="There was no request to run.")]}
    try:
        result = state["prepared"].queried.engine.run(state["request"])
    except QueryError as error:
        return {"refusal": str(error), "steps": [AnswerStep(name="run_sql", summary=str(error))]}
    return {"result": result, "steps": [AnswerStep(name="run_sql", summary=result.sql)]}


async def verify(state: QueryState, runtime: Runtime[QueryContext]) -> QueryState:
    """Compare the two answers. SQL's stands, whatever the LLM said."""
    queried, request, result = state["prepared"].queried, state.get("request"), state.get("result")
    own, reason = state.get("own_answer"), state.get("refusal") or state.get("no_own_answer")
    status: Status = "unanswerable"
    found: dict[str, Any] = {"warnings": queried.gaps}
    if request is not None and result is not None:
        status = "agreed" if agrees(own, result, request, queried.table) else "disagreed"
        if withheld := queried.withheld(request):
            reason = f"The LLM was not shown the values of {withheld[0]!r}."
        if own is None and result.answer is not None:
            reason = reason or "The LLM gave no answer of its own."
        status = "sql_only" if reason else status
        found = _findings(state["question"], queried, request, result)
    answer = Answer(
        question=state["question"],
        status=status,
        reason=reason,
        llm_answer=own,
        complete=not queried.gaps,
        reading=queried.reading,
        request=request,
        words=describe(request) if request else None,
        steps=[*state["steps"], AnswerStep(name="verify", summary=status)],
        **found,
    )
    return {"answer": answer}


def _findings(
    question: str, queried: QueriedTable, request: Query, result: Result
) -> dict[str, Any]:
    return {
        "answer": result.answer,
        "sql": result.sql,
        "parameters": result.parameters,
        "basis": queried.basis(result),
        "matched": len(result.rows),
        "unknown": result.unknown,
        "row_numbers": result.rows[:SHOWN_ROWS],
        "rows": queried.rows(result),
        "passages": queried.passages(request, result),
        "warnings": [*queried.gaps, *result.warnings, *queried.doubts(question, request, result)],
        "frame": result.frame,
    }


@cache
def query_graph() -> CompiledStateGraph[QueryState, QueryContext, QueryState, QueryState]:
    graph = StateGraph(QueryState, context_schema=QueryContext)
    for node in (build_table, answer_from_table, write_request, run_sql, verify):
        graph.add_node(node.__name__, node)
    graph.add_edge(START, "build_table")
    graph.add_edge("build_table", "answer_from_table")
    graph.add_edge("build_table", "write_request")
    graph.add_edge("write_request", "run_sql")
    graph.add_edge(["answer_from_table", "run_sql"], "verify")
    graph.add_edge("verify", END)
    return graph.compile()


async def answer_question(question: str, context: QueryContext) -> Answer:
    with no_tracing():
        state = await query_graph().ainvoke({"question": question}, context=context)
    answer: Answer = state["answer"]
    return answer
