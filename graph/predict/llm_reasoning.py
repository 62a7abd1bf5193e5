"""Putting an LLM to work on a fitted model's hard rows, or rehearsing it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NoReturn

from ...agents.llm.client import Client
from ...agents.llm.prompt import Reply
from ...agents.llm.settings import LLM
from ...agents.llm.tokens import CostCounter, Estimate
from ...agents.reasoners.briefing import Briefing, brief, model_labels
from ...agents.reasoners.llm_reasoner import LLMReasoner, StepPrompt
from ...agents.reasoners.prompts import TEMPERATURE
from ...agents.reasoners.settings import ALWAYS, Reasoning
from ...store.base.errors import InputError
from ...store.base.wording import option_name
from ...store.runs.identity import differences
from ...store.runs.run_folder import open_run
from ...tools.metrics import METRICS
from ...tools.threshold import spell_threshold
from ..fit.model import FittedModel
from .routing import shared_columns, sharing_of

REPORT_FILE = "audit.json"
"""Where a run of `audit` keeps its finding."""


def reasoning_identity(reasoning: Reasoning, llm: LLM | None) -> dict[str, Any]:
    """What decides the results, of all that says who reasons and how."""
    if llm is None:
        return reasoning.which_rows()
    return reasoning.which_rows() | reasoning.what_is_sent() | llm.identity(TEMPERATURE)


def spelled_for(model: FittedModel, reasoning: Reasoning) -> Reasoning:
    """With its columns and threshold in the model's spelling, so that like settings are equal."""
    threshold = spell_threshold(model.card.threshold_in_use(reasoning.threshold), model.card.target)
    return replace(reasoning, share=shared_columns(model, reasoning.share), threshold=threshold)


def audited_weight(model: FittedModel, reasoning: Reasoning, llm: LLM | None) -> float | None:
    """The weight of the LLM's vote by the audit that `trust` names, which must be of this job."""
    if reasoning.trust is None or reasoning.trust == ALWAYS or llm is None:
        return None
    audit, option = open_run(reasoning.trust.expanduser()), option_name("trust")

    def refuse(problem: str) -> NoReturn:
        raise InputError(f"{audit.path} {problem}", file=str(audit.path))

    if audit.kind != "audit":
        refuse(f"is a run of `{audit.kind}`, and {option} takes one of `audit`.")
    given = reasoning_identity(spelled_for(model, reasoning), llm) | {"model": model.card.identity}
    changed = set(differences(audit.identity, given)) - {"seed"}
    # A smaller share is a part of the rows that were audited.
    share, audited_share = reasoning.hard_share, audit.identity.get("hard_share", -1)
    if share is not None and share <= audited_share:
        changed.discard("hard_share")
    if _is_stricter(model, reasoning.agreement, audit.identity["agreement"]):
        changed.discard("agreement")
    if changed:
        listed = ", ".join(
            "the fitted model" if name == "model" else _stated(name, audit.identity.get(name))
            for name in sorted(changed)
        )
        refuse(f"is the audit of another job, and differs in: {listed}. Audit this one.")
    if (weight := (audit.read_json(REPORT_FILE) or {}).get("trust_weight")) is None:
        refuse("has no finished record to weigh. Run that audit again: it reuses its replies.")
    return float(weight)


def _is_stricter(model: FittedModel, agreement: float, other: float) -> bool:
    """Whether an agreement marks a part of the rows that another does."""
    return agreement <= other if model.card.width > 1 else agreement >= other


def _stated(name: str, value: object) -> str:
    return f"{option_name(name)} (there {'not given' if value is None else repr(value)})"


def briefing_of(model: FittedModel, reasoning: Reasoning) -> Briefing:
    card = model.card
    labels = model_labels(card.names, reasoning.model_names)
    metric = METRICS[card.metric]
    briefing = brief(labels, metric, model.training.y, card.width, card.strengths.tolerance)
    return replace(briefing, sharing=sharing_of(model, reasoning), floor=card.strengths.floor)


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
        self._counter, self._shared = counter, shared_columns(model, reasoning.share)
        self._samples: dict[str, str] = {}

    async def _ask(self, question: StepPrompt[Any]) -> Reply[Any]:
        self._samples.setdefault(question.request.step, question.request.text)
        # Rows whose last prompts are alike here may differ once real choices have been made.
        reply = self._counter.add(question.request, variant=question.after)
        return replace(reply, value=question.assumed) if reply.value is None else reply

    def estimate(self, counts: Mapping[str, int]) -> Estimate:
        samples = [f"[{step}]\n{text}" for step, text in self._samples.items()]
        sample = "\n\n".join(samples if len(samples) > 1 else self._samples.values())
        return replace(self._counter.result(counts), sample_prompt=sample, shared=self._shared)
