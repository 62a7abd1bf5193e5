"""A rehearsal of the prediction graph, which counts its requests and sends none."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...agents.llm.cleaning import clean
from ...agents.llm.prompt import Reply
from ...agents.llm.sender import read_reply
from ...agents.llm.settings import LLM
from ...agents.llm.tokens import CostCounter, Estimate
from ...agents.reasoners.llm_reasoner import LLMReasoner, StepPrompt
from ...agents.reasoners.settings import Reasoning
from ...store.runs.journal import Journal
from ..fit.model import FittedModel
from .llm_reasoning import briefing_of


class DryRun:
    """Follows the replies that the run already has. For the others it keeps every model and
    neighbour, which makes the later prompts as long as they can be.
    """

    def __init__(self, model: FittedModel, reasoning: Reasoning, llm: LLM, run_path: Path) -> None:
        self.reasoner = LLMReasoner(self._ask, briefing_of(model, reasoning), reasoning.mode)
        self._llm, self._journal = llm, Journal(run_path)
        self._estimator = CostCounter(llm, self._journal)
        self._samples: dict[str, str] = {}

    async def _ask(self, question: StepPrompt[Any]) -> Reply[Any]:
        request, key = question.request, question.request.key(self._llm)
        self._samples.setdefault(request.step, request.text)
        call = self._journal.recall(key)
        if call is not None and call.cause is None:
            self._estimator.add(request)
            return read_reply(request, key, clean(call.reply))
        # Rows whose last prompts are alike here may differ once real choices have been made.
        self._estimator.add(request, variant=question.after)
        return Reply(key, question.assumed)

    def estimate(self, counts: Mapping[str, int]) -> Estimate:
        samples = [f"[{step}]\n{text}" for step, text in self._samples.items()]
        sample = "\n\n".join(samples if len(samples) > 1 else self._samples.values())
        return replace(self._estimator.result(counts), sample_prompt=sample)
