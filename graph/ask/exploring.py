"""The loop for "why" and "summarise": the LLM sees results, asks for more, and writes prose.

choose_queries ⇄ run_queries
"""

import asyncio
import operator
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, TypedDict

import polars as pl
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from ...agents.llm.client import Client
from ...agents.questions.conversation import UserQuestion
from ...agents.questions.explorer import MOST_QUERIES, Lead, Move, Seen, next_move
from ...store.base.wording import option_name
from ...tools.answers.answer import Answer, AnswerStep
from ...tools.answers.attempt import attempt
from ...tools.answers.findings import findings
from .tables import Prepared

_MOST_ROWS, _CHARACTERS_IN_A_TOKEN = 60, 3


@dataclass(frozen=True)
class Exploration:
    client: Client
    question: UserQuestion
    prepared: Prepared
    table_tokens: int


class LoopState(TypedDict, total=False):
    move: Move
    no_prose: str
    """Why the tables stand alone."""
    seen: Annotated[list[Seen], operator.add]
    parts: Annotated[list[Answer], operator.add]
    steps: Annotated[list[AnswerStep], operator.add]


async def choose_queries(state: LoopState, runtime: Runtime[Exploration]) -> LoopState:
    """The LLM asks for queries or, once it has seen enough, writes its sentences."""
    context, seen = runtime.context, state["seen"]
    left = MOST_QUERIES - len(seen)
    if context.table_tokens <= 0 and (state["parts"] or not left):
        reason = f"With {option_name('table_tokens', 0)}, the LLM is sent no result to write about."
        return {"move": Move(), "no_prose": reason}
    reply = await context.client.ask(next_move(context.prepared.writer, context.question, seen))
    step = AnswerStep(name="explore", summary=_chosen(reply.value), call=reply.key)
    if reply.value is None:
        reason = f"The LLM wrote no usable prose: {reply.detail.rstrip('.')}."
        return {"move": Move(), "no_prose": reason, "steps": [step]}
    return {"move": reply.value, "steps": [step]}


def _chosen(move: Move | None) -> str:
    if move is None:
        return "The LLM's reply was unusable."
    titles = "; ".join(lead.title for lead in move.leads)
    return f"The LLM asked for: {titles}" if move.leads else "The LLM asked for no more."


async def run_queries(state: LoopState, runtime: Runtime[Exploration]) -> LoopState:
    """Each passes the guard and the checks, as any query does."""
    ran = [await asyncio.to_thread(_run, lead, runtime.context) for lead in state["move"].leads]
    return {
        "seen": [seen for seen, _ in ran],
        "parts": [part for _, part in ran if part is not None],
        "steps": [
            AnswerStep(name="run_sql", summary=f"{seen.lead.sql}\n{seen.remark}".strip())
            for seen, _ in ran
        ],
    }


def _run(lead: Lead, context: Exploration) -> tuple[Seen, Answer | None]:
    tables, given = context.prepared.tables, context.question.given
    if (result := (tried := attempt(tables, lead.sql)).result) is None:
        return Seen(lead, None, f"It failed. {tried.faults}"), None
    verdict = tables.check(result, given)
    part = Answer(
        question=lead.title, status="sql_only", **findings(tables, result, given, verdict)
    )
    if any(place.private for place in result.columns) or tables.rests_on_withheld(result):
        return Seen(lead, None, "Its result is withheld from you."), part
    rows = _fitting(result.frame, context.table_tokens * _CHARACTERS_IN_A_TOKEN // MOST_QUERIES)
    cut = [f"You see {len(rows)} of its {len(result.frame):,} rows."] * (rows is not result.frame)
    remarks = [*cut, *(f"A check found: {fault.told}" for fault in verdict.faults)]
    remarks += ["These are estimates from a random sample of the texts."] * result.is_estimate
    return Seen(lead, rows, "\n".join(remarks)), part


def _fitting(frame: pl.DataFrame, room: int) -> pl.DataFrame:
    for count, row in enumerate(frame.head(_MOST_ROWS + 1).rows()):
        room -= sum(len(str(cell)) + 1 for cell in row)
        if room < 0 or count == _MOST_ROWS:
            return frame.head(count)
    return frame


def after_choosing(state: LoopState) -> Literal["run_queries", "__end__"]:
    return "run_queries" if state["move"].leads else "__end__"


@cache
def _loop() -> CompiledStateGraph[LoopState, Exploration, LoopState, LoopState]:
    graph = StateGraph(LoopState, context_schema=Exploration)
    graph.add_node(choose_queries)
    graph.add_node(run_queries)
    graph.add_edge(START, "choose_queries")
    graph.add_conditional_edges("choose_queries", after_choosing)
    graph.add_edge("run_queries", "choose_queries")
    return graph.compile()


async def explored(context: Exploration) -> dict[str, Any]:
    """The fields of the answer."""
    start: LoopState = {"seen": []}
    state = await _loop().ainvoke(start, context=context)
    move, parts = state["move"], state["parts"]
    found = {"steps": state["steps"], "warnings": context.prepared.tables.gaps}
    if not parts:
        return found | {"status": "unanswerable", "reason": "None of the LLM's queries ran."}
    return found | {
        "status": "sql_only",
        "reason": state.get("no_prose", "The words are the LLM's, and each number is a result's."),
        "answer": move.text,
        "parts": parts,
        "assumptions": move.assumptions,
        "notes": move.notes,
    }
