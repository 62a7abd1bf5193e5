"""How much a local model attends, from a retrieval request, to the facts that answer it.

The facts are read once for each level, a few tokens at a time, into the model's cache of keys and
values. Only a request's own rows of the attention matrices are ever returned.
"""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from statistics import fmean
from typing import Any

import numpy as np
from pydantic import BaseModel

from ...store.base.arrays import Bools, Floats
from ...store.base.errors import InputError, check_choice, describe
from ...store.base.events import Listener, Progress
from ...store.base.wording import option_name
from .facts import Span, fact_spans
from .formats import Question, Suite
from .report import BASELINE, t_interval

_TOKENS_AT_ONCE = 256


class Mean(BaseModel):
    value: float
    low: float | None
    """The 95% interval, over requests: the wordings of one are not independent."""
    high: float | None


class LevelAttention(BaseModel):
    """Shares of the attention that a token of the request pays, over all heads and layers."""

    attention: Mean
    """To the matching entities' facts."""
    per_token: Mean
    """To one token of those facts."""
    others_per_token: float | None
    """To one token of the other entities' facts."""
    header: float
    """To a table's header, which `attention` leaves out."""
    against_natural: Mean | None
    """The difference in `attention`, on the same requests."""
    by_layer: list[float]
    tokens: int
    """In all the facts."""


class AttentionReport(BaseModel):
    """`levels` has each level's mean attention to the matching facts; `details` has the rest."""

    model: str
    entities: int
    requests: int
    questions: int
    levels: dict[str, float]
    details: dict[str, LevelAttention]

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class LocalModel:
    """A causal language model from Hugging Face or a folder. None of its own code is run."""

    def __init__(self, name: str) -> None:
        try:
            from transformers import AutoModelForCausalLM, AutoTokenizer
        except ImportError:
            raise InputError(
                "This needs an extra. In a clone: pip install '.[attention]'."
            ) from None
        import torch

        device = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            self.tokenizer: Any = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            network: Any = AutoModelForCausalLM.from_pretrained(
                name,
                attn_implementation="eager",
                dtype="auto" if device == "cuda" else torch.float32,
                trust_remote_code=False,
            )
        except (OSError, ValueError) as error:
            given = option_name("model", name)
            raise InputError(
                f"Cannot load {given} as a language model. {describe(error)}."
            ) from None
        self.name, self.network = name, network.to(device).eval().base_model

    def prompt(self, facts: str, question: str) -> str:
        text = f"{facts}\n\n{question}"
        if not self.tokenizer.chat_template:
            return text
        turn = [{"role": "user", "content": text}]
        return str(self.tokenizer.apply_chat_template(turn, tokenize=False))

    def attend(self, facts: str, questions: Sequence[str]) -> Iterator[tuple[Floats, Any]]:
        """Each question's mean attention [layers, tokens], and the tokens' spans in `facts`."""
        import torch

        read = [self._tokens(facts, question) for question in questions]
        # A tokenizer may join the facts' last characters to a question's first.
        prefixes = zip(*(ids[:first] for ids, _, first in read), strict=False)
        shared = sum(1 for _ in takewhile(lambda ids: len(set(ids)) == 1, prefixes))
        cache = None
        for at in range(0, shared, _TOKENS_AT_ONCE):
            part = read[0][0][at : min(shared, at + _TOKENS_AT_ONCE)]
            cache = self._forward(part, cache, attentions=False).cache
        for ids, spans, first in read:
            layers = self._forward(ids[shared:], copy.deepcopy(cache), attentions=True).attentions
            if not layers:
                raise InputError(f"{self.name} gives no attention weights.")
            means = [layer[0, :, first - shared :].float().mean((0, 1)).cpu() for layer in layers]
            # A layer with a sliding window has kept only the latest tokens.
            padded = [torch.nn.functional.pad(mean, (len(ids) - len(mean), 0)) for mean in means]
            yield torch.stack(padded).double().numpy(), spans

    def _tokens(self, facts: str, question: str) -> tuple[list[int], Any, int]:
        """Up to the question's end: the ids, their spans, and where the question starts."""
        text = self.prompt(facts, question)
        own_start = not self.tokenizer.chat_template
        encoded = self.tokenizer(text, add_special_tokens=own_start, return_offsets_mapping=True)
        spans = np.array(encoded["offset_mapping"]) - text.index(facts)
        start = len(facts) + 2
        asked = np.flatnonzero(_overlapping(spans, [(start, start + len(question))]))
        most = getattr(self.network.config, "max_position_embeddings", None)
        if most is not None and asked[-1] >= most:
            raise InputError(
                f"The facts and a request take {asked[-1] + 1:,} tokens, and {self.name} reads "
                f"{most:,}. Make a suite with a lower {option_name('entities')}."
            )
        return encoded["input_ids"][: asked[-1] + 1], spans[: asked[-1] + 1], int(asked[0])

    def _forward(self, ids: list[int], cache: Any, *, attentions: bool) -> Any:
        import torch

        tokens = torch.tensor([ids], device=self.network.device)
        with torch.no_grad():
            return self.network(tokens, cache=cache, use_cache=True, output_attentions=attentions)


def measure_attention(
    suite: Suite, model: str, levels: Sequence[str], listener: Listener
) -> AttentionReport:
    for level in levels:
        check_choice(option_name("level"), level, suite.facts)
    questions = [q for q in suite.questions if q.kind == "retrieval" and q.answer]
    if not questions:
        raise InputError("The suite has no retrieval request that some entity matches.")
    local, levels = LocalModel(model), list(dict.fromkeys(levels or suite.facts))
    shares = {level: _shares(suite, level, questions, local, listener) for level in levels}
    details = {
        level: _summary(found, shares.get(BASELINE) if level != BASELINE else None, questions)
        for level, found in shares.items()
    }
    return AttentionReport(
        model=model,
        entities=len(suite.reference.rows),
        requests=len({question.group for question in questions}),
        questions=len(questions),
        levels={level: found.attention.value for level, found in details.items()},
        details=details,
    )


class _Shares(BaseModel):
    """For one question at one level."""

    by_layer: list[float]
    per_token: float
    others_per_token: float | None
    header: float
    tokens: int

    @property
    def attention(self) -> float:
        return fmean(self.by_layer)


def _shares(
    suite: Suite, level: str, questions: list[Question], model: LocalModel, listener: Listener
) -> list[_Shares]:
    facts, reference, shares = suite.facts[level], suite.reference, []
    entities, header = fact_spans(level, facts, len(reference.rows))
    names = [row[reference.key] for row in reference.rows]
    listener(Progress(level, 0, len(questions)))
    attended = model.attend(facts, [question.question for question in questions])
    for question, (weights, spans) in zip(questions, attended, strict=True):
        wanted = [
            span for span, name in zip(entities, names, strict=True) if name in question.answer
        ]
        matching, mean = _overlapping(spans, wanted), weights.mean(axis=0)
        others = _overlapping(spans, entities) & ~matching
        shares.append(
            _Shares(
                by_layer=weights[:, matching].sum(axis=1).tolist(),
                per_token=mean[matching].mean(),
                others_per_token=mean[others].mean() if others.any() else None,
                header=mean[_overlapping(spans, header)].sum(),
                tokens=_overlapping(spans, [(0, len(facts))]).sum(),
            )
        )
        listener(Progress(level, len(shares), len(questions)))
    return shares


def _overlapping(tokens: Any, spans: Sequence[Span]) -> Bools:
    found = np.zeros(len(tokens), bool)
    for start, end in spans:
        found |= (tokens[:, 0] < end) & (tokens[:, 1] > start)
    return found


def _summary(
    shares: list[_Shares], natural: list[_Shares] | None, questions: list[Question]
) -> LevelAttention:
    def mean(values: Sequence[float]) -> Mean:
        wordings = defaultdict(list)
        for question, value in zip(questions, values, strict=True):
            wordings[question.group].append(value)
        requests = list(map(fmean, wordings.values()))
        low, high = t_interval(requests)
        return Mean(value=fmean(requests), low=low, high=high)

    others = [s.others_per_token for s in shares if s.others_per_token is not None]
    gaps = [
        ours.attention - theirs.attention
        for ours, theirs in zip(shares, natural or (), strict=False)
    ]
    return LevelAttention(
        attention=mean([s.attention for s in shares]),
        per_token=mean([s.per_token for s in shares]),
        others_per_token=fmean(others) if others else None,
        header=mean([s.header for s in shares]).value,
        against_natural=mean(gaps) if gaps else None,
        by_layer=[mean(layer).value for layer in zip(*(s.by_layer for s in shares), strict=True)],
        tokens=shares[0].tokens,
    )
