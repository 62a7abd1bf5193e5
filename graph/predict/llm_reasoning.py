"""Putting an LLM to work on a fitted model's hard rows."""

from collections.abc import Callable
from typing import Any

from ...agents.llm.client import Client
from ...agents.llm.settings import LLM
from ...agents.reasoners.briefing import Briefing, brief, model_labels
from ...agents.reasoners.llm_reasoner import LLMReasoner
from ...agents.reasoners.prompts import PROMPT_VERSION, TEMPERATURE
from ...agents.reasoners.settings import Reasoning
from ...tools.metrics import METRICS
from ..fit.model import FittedModel


def llm_identity(llm: LLM) -> dict[str, Any]:
    """The LLM's part in a run's identity: what decides its replies, and none of its limits."""
    temperature = TEMPERATURE if llm.temperature is None else llm.temperature
    return {"llm": llm.name, "temperature": temperature, "prompts": PROMPT_VERSION}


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
