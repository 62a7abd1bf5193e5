"""Putting an LLM to work on a fitted model's hard rows, or rehearsing it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ...agents.llm.client import Client
from ...agents.llm.prompt import Reply
from ...agents.llm.settings import LLM
from ...agents.llm.tokens import CostCounter, Estimate
from ...agents.reasoners.briefing import Briefing, brief, model_labels
from ...agents.reasoners.llm_reasoner import LLMReasoner, StepPrompt
from ...agents.reasoners.prompts import TEMPERATURE
from ...agents.reasoners.settings import Reasoning
from ...tools.metrics import METRICS
from ..fit.model import FittedModel


def reasoning_identity(reasoning: Reasoning, llm: LLM | None) -> dict[str, Any]:
    """What decides the results, of all that says who reasons and how."""
    if llm is None:
        return {"agreement": float(reasoning.agreement)}
    return {**reasoning.as_json(), **llm.identity(TEMPERATURE)}


def briefing_of(model: FittedModel, reasoning: Reasoning) -> Briefing:
    card = model.card
    labels = model_labels(card.names, reasoning.model_names)
    metric = METRICS[card.metric]
    return brief(labels, metric, model.training.y, card.width, card.strengths.tolerance)


def llm_reasoner(
    client: Client, model: FittedModel, reasoning: Reasoning, advance: Callable[[float], None]
) -> LLMReasoner:
    briefing = briefing_of(model, reasoning)
    return LLMReasoner(lambda asked: client.ask(asked.request), briefing, reasoning.mode, advance)


class DryRun:
    """Follows the replies that the run already has. For the others it keeps every model and
    neighbour, which makes the later prompts as long as they can be.
    """

    def __init__(self, counter: CostCounter, model: FittedModel, reasoning: Reasoning) -> None:
        self.reasoner = LLMReasoner(self._ask, briefing_of(model, reasoning), reasoning.mode)
        self._counter = counter
        self._samples: dict[str, str] = {}

    async def _ask(self, question: StepPrompt[Any]) -> Reply[Any]:
        self._samples.setdefault(question.request.step, question.request.text)
        # Rows whose last prompts are alike here may differ once real choices have been made.
        reply = self._counter.add(question.request, variant=question.after)
        return replace(reply, value=question.assumed) if reply.value is None else reply

    def estimate(self, counts: Mapping[str, int]) -> Estimate:
        samples = [f"[{step}]\n{text}" for step, text in self._samples.items()]
        sample = "\n\n".join(samples if len(samples) > 1 else self._samples.values())
        return replace(self._counter.result(counts), sample_prompt=sample)
