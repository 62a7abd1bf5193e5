"""The query graph: plan and build the table, answer in two ways at once, and compare.

plan_table ─ build_table ─┬─ answer_from_table ─────────────────────┬─ verify
    │                     └─ write_request ⇄ run_sql ─ check_query ─┘
    └────────────────────────────┘ (once, if the writer asks for a column from the text)

A failed check leads back to write_request, and so does verify, once, if the two answers differ.
Then come try_readings and ask_checker, in which a second model goes from write_request to verify.
A question such as "why" goes from write_request to explore, which has a loop of its own.
"""

import asyncio
import operator
from dataclasses import dataclass, replace
from functools import cache
from itertools import repeat
from typing import Annotated, Any, Literal, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from ...agents.llm.client import Client
from ...agents.questions.conversation import UserQuestion
from ...agents.questions.request_form import ModelRefusal, Request
from ...agents.questions.request_writer import Feedback
from ...agents.questions.settings import AskSettings, Profile
from ...store.base.wording import option_name
from ...tools.answers.agreement import agrees, changed_names, compare_own, compare_queries, covers
from ...tools.answers.answer import (
    Answer,
    AnswerStep,
    CheckerAnswer,
    NodeName,
    OtherReading,
    Status,
)
from ...tools.answers.attempt import Attempt, attempt
from ...tools.answers.findings import findings
from ...tools.answers.reference import ReferenceTables
from ...tools.sql.checks.check import Finding, Verdict
from ...tools.sql.plain_words import describe
from ...tools.sql.result import Result
from ..no_langsmith import no_tracing
from .exploring import Exploration, explored
from .planning import Planner
from .tables import Prepared, RunTables

REPAIRS = 2
_MENDED = (
    "The LLM changed its query after seeing that the result differed from its own answer, so the "
    "two are no longer independent."
)


@dataclass(frozen=True)
class QueryContext:
    """What the questions on one source share."""

    client: Client
    settings: AskSettings
    profile: Profile
    planner: Planner
    tables: RunTables
    reference: ReferenceTables | None
    checker: Client | None = None


class QueryState(TypedDict, total=False):
    question: UserQuestion
    may_ask: bool
    """Whether the LLM that writes the query may still ask for a column."""
    wants_text: bool
    """Whether it has just done so."""
    may_explore: bool
    explores: bool
    """Whether the LLM has asked for several queries, as for a "why"."""
    prepared: Prepared
    own_answer: Any
    no_own_answer: str
    """Why the LLM's own answer cannot be compared."""
    request: Request | None
    """What is waiting to be run."""
    feedback: Annotated[list[Feedback], operator.add]
    repairs: int
    failed: dict[Request, Attempt]
    """These are not run again, since one may have taken all the time that it is allowed."""
    again: bool
    """Whether the last feedback has yet to go back to the LLM."""
    refusal: str
    """Why there is no result."""
    result: Result
    """The latest. A later try that fails leaves it standing."""
    answered_by: Request
    verdict: Verdict | None
    """What the checks found about that result, once they have run."""
    sent_back: Annotated[list[Finding], operator.add]
    first_result: Result
    """The one that differed from the LLM's own answer, once it has been shown both."""
    answer: Answer
    steps: Annotated[list[AnswerStep], operator.add]


async def plan_table(state: QueryState, runtime: Runtime[QueryContext]) -> QueryState:
    """The LLM sees the question, and says what a row is and which columns it needs."""
    planner, asked_for = runtime.context.planner, state.get("wants_text", False)
    tables_for = runtime.context.tables.tables_for
    plan = await planner.plan(state["question"], tables_for, asked_for=asked_for)
    return {
        "may_ask": planner.may_ask(state["question"]) and not asked_for,
        "wants_text": False,
        "own_answer": None,
        "steps": _step("plan_table", plan.summary, plan.call) if plan else [],
    }


async def build_table(state: QueryState, runtime: Runtime[QueryContext]) -> QueryState:
    """Read the table, or have the LLM build it from the text, unless an earlier question did."""
    prepared = await runtime.context.tables.prepared(state["question"])
    steps = _step("build_table", prepared.tables.reading)
    return {"prepared": prepared, "may_explore": prepared.writer.offer.explores, "steps": steps}


async def answer_from_table(state: QueryState, runtime: Runtime[QueryContext]) -> QueryState:
    """The paper's method: the LLM reads the whole table and answers by itself."""
    context, key = runtime.context, None
    if context.checker is not None:
        return {"no_own_answer": "A second model checks it."}
    if prompt := state["prepared"].own_answer(state["question"]):
        reply = await context.client.ask(prompt)
        if reply.value is not None:
            steps = _step("answer_from_table", reply.text, reply.key)
            return {"own_answer": reply.value.value, "steps": steps}
        key, reason = reply.key, f"The LLM's own answer was unusable: {reply.detail.rstrip('.')}."
        if reply.cause == "context_overflow":
            reason = "The table is too big for the LLM's context."
    elif any(queried.table.live for queried in state["prepared"].tables.tables.values()):
        reason = "The LLM is not sent a server's tables to answer from."
    elif (most := context.settings.table_tokens) > 0:
        reason = f"The table is too big for a prompt of {option_name('table_tokens', most)}."
    else:
        reason = f"With {option_name('table_tokens', 0)}, the LLM is sent no rows to answer from."
    return {"no_own_answer": reason, "steps": _step("answer_from_table", reason, key)}


async def write_request(state: QueryState, runtime: Runtime[QueryContext]) -> QueryState:
    """The LLM writes a typed request or SQL; later, with what came of its earlier ones."""
    writer, client = state["prepared"].writer, runtime.context.client
    question, feedback = state["question"], state["feedback"]
    texts = state["prepared"].texts if state["may_ask"] and not feedback else ()
    reply = await client.ask(writer.request(question, feedback, texts=texts))
    if reply.cause == "context_overflow" and writer.shows_rows:
        reply = await client.ask(writer.request(question, feedback, rows=False, texts=texts))
    update: QueryState = {"request": None, "again": False}
    if not isinstance(written := reply.value, Request):
        summary = f"The LLM wrote no usable request: {reply.detail.rstrip('.')}."
        summary = update["refusal"] = (
            written.reason if isinstance(written, ModelRefusal) else summary
        )
        update["wants_text"] = (
            bool(texts) and isinstance(written, ModelRefusal) and written.wants_text
        )
        if state.get("may_explore") and not feedback and isinstance(written, ModelRefusal):
            update["explores"] = written.wants_queries
    elif written == state.get("answered_by"):
        summary = "The LLM kept its query."
    else:
        summary = written.query if isinstance(written.query, str) else describe(written.query)
        update["request"] = written
    return update | {"steps": _step("write_request", summary, reply.key)}


async def explore(state: QueryState, runtime: Runtime[QueryContext]) -> QueryState:
    """For "why" and "summarise": a few queries, and prose whose numbers are their cells."""
    context, prepared = runtime.context, state["prepared"]
    most = context.settings.table_tokens
    found = await explored(Exploration(context.client, state["question"], prepared, most))
    return {"answer": _answer(state, **found)}


async def run_sql(state: QueryState, runtime: Runtime[QueryContext]) -> QueryState:
    """DuckDB answers. An error goes back to the LLM."""
    if (request := state["request"]) is None:
        return {} if state["feedback"] else {"steps": _step("run_sql", "There was nothing to run.")}
    tables, failed = state["prepared"].tables, state.get("failed", {})
    tried = failed.get(request) or await asyncio.to_thread(
        attempt, tables, request.query, request.table
    )
    update: QueryState = {"refusal": tried.error, "steps": _step("run_sql", tried.summary)}
    if tried.result is not None:
        update |= {"result": tried.result, "answered_by": request, "verdict": None}
    else:
        update["failed"] = failed | {request: tried}
    if tried.faults and (repairs := state.get("repairs", 0)) < REPAIRS:
        feedback = Feedback.on_error(request, tried.faults)
        update |= {"feedback": [feedback], "repairs": repairs + 1, "again": True}
    return update


async def check_query(state: QueryState, runtime: Runtime[QueryContext]) -> QueryState:
    """Prove on the data what can be proved. A fault goes back to the LLM, but never twice."""
    if (result := state.get("result")) is None or state["verdict"] is not None:
        return {}
    tables, repairs = state["prepared"].tables, state.get("repairs", 0)
    question = state["question"]
    last = question.text if runtime.context.profile.drops_conditions else None
    verdict = await asyncio.to_thread(tables.check, result, question.given, last)
    summary = "\n".join(check.text for check in verdict.checks)
    update: QueryState = {
        "verdict": verdict,
        "steps": _step("check_query", summary) * bool(summary),
    }
    new = [f for f in verdict.faults if f.told not in {old.told for old in state["sent_back"]}]
    if new and repairs < REPAIRS:
        feedback = Feedback.on_checks(state["answered_by"], [f.told for f in new])
        update |= {"feedback": [feedback], "sent_back": new, "repairs": repairs + 1, "again": True}
    return update


_COMPARED = {
    "agreed": "The LLM's own answer is the same.",
    "disagreed": "The LLM's own answer differs.",
    "sql_only": "No answer of the LLM's own was set against the query's.",
    "unanswerable": "No query gave an answer.",
}


async def verify(state: QueryState, runtime: Runtime[QueryContext]) -> QueryState:
    """Compare the two answers. SQL's stands, but the LLM may mend its query once."""
    tables, question, result = state["prepared"].tables, state["question"], state.get("result")
    status, reason = await asyncio.to_thread(_status, state, runtime.context.settings.bare)
    own, steps = state.get("own_answer"), _step("verify", _COMPARED[status])
    looked = "first_result" in state or not runtime.context.profile.second_look
    if result is not None and status == "disagreed" and not looked:
        shown = changed_names(result) or result.answer
        feedback = Feedback.on_difference(state["answered_by"], shown, own)
        return {"first_result": result, "feedback": [feedback], "again": True, "steps": steps}
    found: dict[str, Any] = (
        {"warnings": tables.gaps}
        if result is None
        else findings(tables, result, question.given, state["verdict"])
    )
    if result is not None and status == "disagreed":
        bare = runtime.context.settings.bare
        found["comparison"] = await asyncio.to_thread(compare_own, own, result, bare=bare)
        found["difference"] = found["comparison"].difference._asdict()
    if result is not None:
        request = state["answered_by"]
        found |= {"assumptions": request.assumptions, "notes": request.notes}
    if result is not None and (verdict := state["verdict"]) is not None:
        found["checks"] += verdict.mended_since(state["sent_back"])
    if state.get("first_result", result) is not result:
        found["warnings"] += [_MENDED]
    answer = _answer(state, steps, status=status, reason=reason, llm_answer=own, **found)
    if result is not None and (reference := runtime.context.reference) is not None:
        await asyncio.to_thread(reference.check, answer, result, tables)
    return {"answer": answer}


async def try_readings(state: QueryState) -> QueryState:
    """Run the question's other readings. One is shown only if it gives something else."""
    if "result" not in state:
        return {}
    tables, answer, results = state["prepared"].tables, state["answer"], [state["result"]]
    for meaning, sql in state["answered_by"].other_readings:
        tried = await asyncio.to_thread(attempt, tables, sql)
        if (other := tried.result) is None:
            summary = f"It failed: {tried.error}"
            answer.warnings.append(
                f"Another reading was not run: {meaning.rstrip('.')}. {tried.error}"
            )
        elif await asyncio.to_thread(any, map(covers, results, repeat(other))):
            summary = "Its result is the same."
        else:
            summary = "Its result differs."
            found = await asyncio.to_thread(findings, tables, other, state["question"].given)
            answer.other_readings.append(OtherReading(meaning=meaning, **found))
            results.append(other)
        answer.steps += _step("try_readings", f"{meaning}\n{sql}\n{summary}")
    return {"answer": answer}


async def ask_checker(state: QueryState, runtime: Runtime[QueryContext]) -> QueryState:
    """A second model writes its own query on the same tables, and sees nothing of the first."""
    context, answer, ours = runtime.context, state["answer"], state.get("result")
    if context.checker is None or ours is None:
        return {}
    start: QueryState = {
        "question": state["question"],
        "prepared": state["prepared"],
        "may_ask": False,
        "no_own_answer": "",
    }
    alone = replace(context, client=context.checker, checker=None, reference=None)
    second = await query_graph().ainvoke(start, context=alone)
    given, theirs, name = second["answer"], second.get("result"), context.checker.llm.name
    answer.checker = CheckerAnswer(model=name, **dict(given))
    if theirs is None:
        answer.reason = f"{name} wrote no query to compare. {given.reason}"
    else:
        same = await asyncio.to_thread(lambda: covers(ours, theirs) or covers(theirs, ours))
        answer.checker.agrees, answer.checker.reason, answer.reason = same, None, None
        answer.status = "agreed" if same else "disagreed"
        if not same:
            answer.comparison = await asyncio.to_thread(compare_queries, ours, theirs)
            extra, missed = answer.comparison.difference
            answer.difference = {"extra": extra, "missed": missed}
    calls = (step for step in given.steps if step.call)
    answer.steps += [step.model_copy(update={"name": "ask_checker"}) for step in calls]
    return {"answer": answer}


def _answer(state: QueryState, steps: list[AnswerStep], **found: Any) -> Answer:
    question, tables = state["question"], state["prepared"].tables
    return Answer(
        question=question.text,
        earlier=list(question.earlier),
        complete=not tables.gaps,
        has_losses=tables.has_losses,
        reading=tables.reading,
        steps=[*state["steps"], *steps],
        **found,
    )


def _status(state: QueryState, bare: bool) -> tuple[Status, str | None]:
    result, own = state.get("result"), state.get("own_answer")
    if result is None:
        return "unanswerable", state["refusal"]
    if withheld := next((place.field.name for place in result.columns if place.private), None):
        return "sql_only", f"The LLM was not shown the values of {withheld!r}."
    if result.is_estimate:
        return "sql_only", "It is estimated from a random sample of the texts."
    if own is None and ("no_own_answer" in state or result.answer is not None):
        return "sql_only", state.get("no_own_answer", "The LLM gave no answer of its own.")
    if agrees(own, result, bare=bare):
        return "agreed", None
    if state["prepared"].tables.rests_on_withheld(result):
        return "sql_only", "The LLM was not shown some of the values that the query reads."
    return "disagreed", None


def _step(name: NodeName, summary: str, call: str | None = None) -> list[AnswerStep]:
    return [AnswerStep(name=name, summary=summary, call=call)]


def first_step(state: QueryState) -> Literal["plan_table", "write_request"]:
    return "write_request" if "prepared" in state else "plan_table"


def after_writing(state: QueryState) -> Literal["plan_table", "explore", "run_sql"]:
    if state.get("explores"):
        return "explore"
    return "plan_table" if state.get("wants_text") else "run_sql"


def after_run(state: QueryState) -> Literal["write_request", "check_query"]:
    return "write_request" if state["again"] else "check_query"


def after_check(state: QueryState) -> Literal["write_request", "verify"]:
    return "write_request" if state["again"] else "verify"


def after_verify(state: QueryState) -> Literal["write_request", "try_readings"]:
    return "write_request" if state["again"] else "try_readings"


@cache
def query_graph() -> CompiledStateGraph[QueryState, QueryContext, QueryState, QueryState]:
    graph = StateGraph(QueryState, context_schema=QueryContext)
    querying = (write_request, run_sql, check_query)
    for node in (plan_table, build_table, answer_from_table, *querying, verify, explore):
        graph.add_node(node.__name__, node)
    graph.add_node(try_readings).add_node(ask_checker).add_edge("try_readings", "ask_checker")
    graph.add_conditional_edges(START, first_step)
    graph.add_edge("plan_table", "build_table")
    # Both run in one step of the graph, so the LLM's own answer is there before any SQL runs.
    graph.add_edge("build_table", "answer_from_table")
    graph.add_edge("build_table", "write_request")
    graph.add_edge("answer_from_table", END)
    graph.add_edge("explore", END)
    graph.add_conditional_edges("write_request", after_writing)
    graph.add_conditional_edges("run_sql", after_run)
    graph.add_conditional_edges("check_query", after_check)
    graph.add_conditional_edges("verify", after_verify)
    return graph.compile()


async def answer_question(question: UserQuestion, context: QueryContext) -> Answer:
    start: QueryState = {"question": question, "feedback": []}
    with no_tracing():
        state = await query_graph().ainvoke(start, context=context)
    answer: Answer = state["answer"]
    return answer
