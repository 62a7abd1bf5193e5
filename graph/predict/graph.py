"""The prediction graph: one node for each step of CoT², over a batch of rows."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import TypedDict, cast

import numpy as np
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from ...agents.reasoners.gate import Gate
from ...agents.reasoners.reasoner import Cases, Choice, Reasoner, Track
from ...store.base.arrays import Bools, Ints
from ...tools.evidence import Evidence
from ..no_langsmith import no_tracing


@dataclass(frozen=True)
class Context:
    """What the nodes work with; it is the same for every batch of a run."""

    evidence: Evidence
    gate: Gate
    agreement: float
    statistical: Reasoner
    llm: Reasoner | None = None
    trust: float | None = None
    """The audited weight of the LLM's vote. Without one, the vote decides."""

    def hard(self, cases: Cases) -> Bools:
        if cases.hard is not None:
            return cases.hard
        return self.gate.hard(cases.predictions, self.agreement)


class Batch(TypedDict, total=False):
    gather: Callable[[], Awaitable[Cases]]
    """Runs the pool and the neighbour search. The features stay inside it, out of the state."""
    hard: Bools
    statistical: Track
    """Over every row."""
    llm: Track
    """Over the hard rows, if there is an LLM and any row is hard."""


async def gather_evidence(state: Batch, runtime: Runtime[Context]) -> Batch:
    """Get the pool's predictions and the neighbours, and mark the hard rows."""
    context, cases = runtime.context, await state["gather"]()
    hard = context.hard(cases)
    update = Batch(hard=hard, statistical=Track(np.arange(len(cases)), cases))
    if context.llm is not None and hard.any():
        update["llm"] = Track(np.flatnonzero(hard), cases.take(hard))
    return update


async def filter_models(state: Batch, runtime: Runtime[Context]) -> Batch:
    """Step 1: trust the models that do well overall."""
    scores = runtime.context.evidence.model_scores

    async def step(reasoner: Reasoner, track: Track) -> Track:
        track = replace(track, scores=scores)
        return replace(track, trusted=await reasoner.filter_models(track))

    return await _on_each_track(step, state, runtime.context)


async def detect_outliers(state: Batch, runtime: Runtime[Context]) -> Batch:
    """Step 2: discount the neighbours that the trusted models get wrong."""

    async def step(reasoner: Reasoner, track: Track) -> Track:
        seen = runtime.context.evidence.neighbors(track.cases.neighbors, _in_play(track.trusted))
        return replace(track, kept=await reasoner.detect_outliers(track, seen))

    return await _on_each_track(step, state, runtime.context)


async def select_models(state: Batch, runtime: Runtime[Context]) -> Batch:
    """Step 3: favour the models that do well on the remaining neighbours."""

    async def step(reasoner: Reasoner, track: Track) -> Track:
        # Every model stands again: one that is weak overall may be right in this corner.
        seen = runtime.context.evidence.neighbors(_kept_neighbors(track))
        return replace(track, selected=await reasoner.select_models(track, seen))

    return await _on_each_track(step, state, runtime.context)


async def predict(state: Batch, runtime: Runtime[Context]) -> Batch:
    """Step 4: decide, from the chosen models' predictions and the remaining neighbours."""

    async def step(reasoner: Reasoner, track: Track) -> Track:
        models = _in_play(track.trusted) | _in_play(track.selected)
        seen = runtime.context.evidence.neighbors(_kept_neighbors(track), models)
        return replace(track, decision=await reasoner.predict(track, seen))

    return await _on_each_track(step, state, runtime.context)


def _in_play(choice: Choice | None) -> Bools:
    assert choice is not None
    return choice.weights > 0


def _kept_neighbors(track: Track) -> Ints:
    return np.where(_in_play(track.kept), track.cases.neighbors, -1)


async def _on_each_track(
    step: Callable[[Reasoner, Track], Awaitable[Track]], state: Batch, context: Context
) -> Batch:
    update = Batch(statistical=await step(context.statistical, state["statistical"]))
    if context.llm is not None and "llm" in state:
        update["llm"] = await step(context.llm, state["llm"])
    await asyncio.sleep(0)  # Arithmetic never yields, and replies may be waiting.
    return update


@cache
def prediction_graph() -> CompiledStateGraph[Batch, Context, Batch, Batch]:
    graph = StateGraph(Batch, context_schema=Context)
    graph.add_sequence([gather_evidence, filter_models, detect_outliers, select_models, predict])
    graph.add_edge(START, "gather_evidence")
    graph.add_edge("predict", END)
    return graph.compile()


async def decide_batch(gather: Callable[[], Awaitable[Cases]], context: Context) -> Batch:
    """Take one batch through the graph."""
    with no_tracing():
        state = await prediction_graph().ainvoke(Batch(gather=gather), context=context)
    return cast(Batch, state)
