"""The input tokens of a hard row in each mode, by a llama.cpp server's own count.

    python benchmarks/llm_tokens.py MODEL DATA --server http://127.0.0.1:8080

Every model and neighbour is kept at each step, which makes the prompts as long as they can be.
The server only applies its chat template and tokenises, so this takes seconds.
"""

import argparse
import asyncio
import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

import numpy as np

from tabthink.agents.llm.prompt import Reply
from tabthink.agents.llm.tokens import input_tokens
from tabthink.agents.reasoners.llm_reasoner import LLMReasoner, StepPrompt
from tabthink.agents.reasoners.reasoner import Cases
from tabthink.agents.reasoners.settings import Reasoning
from tabthink.agents.reasoners.statistical import StatisticalReasoner
from tabthink.graph.fit.model import FittedModel, load_model
from tabthink.graph.predict.batches import BatchReader
from tabthink.graph.predict.cases import CaseBuilder, gather_cases
from tabthink.graph.predict.graph import Context, decide_batch
from tabthink.graph.predict.llm_reasoning import briefing_of

TARGETS = {"steps": 1500, "single": 700, "plain": 700}


def count(server: str, prompt: str) -> int:
    def post(path: str, body: object) -> Any:
        with urlopen(Request(server + path, json.dumps(body).encode()), timeout=60) as response:
            return json.load(response)

    text = post("/apply-template", {"messages": [{"role": "user", "content": prompt}]})["prompt"]
    return len(post("/tokenize", {"content": text, "add_special": True})["tokens"])


async def questions(
    model: FittedModel, cases: Cases, mode: str
) -> dict[str, list[StepPrompt[Any]]]:
    asked = defaultdict(list)

    async def ask(question: StepPrompt[Any]) -> Reply[Any]:
        asked[question.request.step].append(question)
        return Reply("", question.assumed)

    async def gather() -> Cases:
        return cases

    reasoning, card = Reasoning(mode), model.card
    llm = LLMReasoner(ask, briefing_of(model, reasoning), mode)
    statistical = StatisticalReasoner(card.strengths)
    await decide_batch(gather, Context(model.evidence, card.gate, 0.75, statistical, llm))
    return asked


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path, help="its first batch of rows is used")
    parser.add_argument("--server", required=True, help="the root URL, without /v1")
    options = parser.parse_args()
    model = load_model(options.model)
    rows = next(BatchReader(model, options.data, lambda _: None).batches())
    cases, met = gather_cases(CaseBuilder.of(model), rows.queries), True
    print("mode|hard rows|mean|most|target|once a run|dry run over server")
    for mode, target in TARGETS.items():
        asked = asyncio.run(questions(model, cases, mode))
        if not asked:
            sys.exit("No row is hard.")
        once = sum(count(options.server, q.request.text) for q in asked.pop("filter_models", []))
        steps = asked.values()
        tokens = np.sum([[count(options.server, q.request.text) for q in s] for s in steps], axis=0)
        ratio = sum(input_tokens(q.request) for step in steps for q in step) / tokens.sum()
        print(
            f"{mode}|{len(tokens)}|{tokens.mean():.0f}|{tokens.max()}|{target}|{once}|{ratio:.3f}"
        )
        met &= bool(tokens.max() <= target)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
