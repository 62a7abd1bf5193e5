"""What sending more or fewer rows to the LLM would gain and cost, and the command to run."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...agents.llm.settings import LLM
from ...agents.reasoners.settings import Reasoning
from ...agents.reasoners.statistical import untilted
from ...agents.reasoners.trust import fit_weight, weigh
from ...graph.fit.model import FittedModel
from ...graph.predict.routing import hard_held_out
from ...store.base.arrays import Floats
from .paired import Gain, metric_gain
from .sample import AuditSample

_PARTS = 5
_FRACTIONS = (0.25, 0.5, 0.75)
# The easy rows only set the scene in which a metric is scored, and this many do that.
_MOST_EASY_ROWS = 2000
# A smaller share is recommended if it has this much of the best one's gain.
_NEARLY = 0.9


@dataclass(frozen=True)
class ShareSent:
    """One choice of hard rows, with the LLM's vote weighed as by `trust`."""

    share: float
    """Of all rows."""
    agreement: float | None
    hard_share: float | None
    """The one of these two that is given makes the choice."""
    rows: int
    """The audited rows within it."""
    gain: Gain
    """In the model's metric over all rows; above 0 is better."""
    tokens_per_1000_rows: float
    cost_per_1000_rows: float | None


@dataclass(frozen=True)
class Recommendation:
    use_llm: bool
    command: str


def trust_weight(model: FittedModel, sample: AuditSample, votes: Floats) -> float:
    results = untilted(sample.results[sample.audited], model.card.strengths.class_weights)
    return fit_weight(sample.held.y[sample.audited], results, votes)


def shares_sent(
    model: FittedModel,
    reasoning: Reasoning,
    sample: AuditSample,
    votes: Floats,
    tokens: int,
    cost: float | None,
) -> list[ShareSent]:
    """From the smallest share to the audited one. `tokens` and `cost` are of all audited rows."""
    held, audited = sample.held, sample.audited
    if not len(audited):
        return []
    hard = hard_held_out(model, held, sample.results, reasoning)
    hard_share = sample.hard_rows / sample.all_rows
    easy = np.random.default_rng(0).permutation(np.flatnonzero(~hard))[:_MOST_EASY_ROWS]
    # The audited rows stand for all the hard ones, and the others for all the easy ones.
    scored = np.concatenate([audited, easy])
    each = [hard_share / len(audited), (1 - hard_share) / max(len(easy), 1)]
    weights = np.repeat(each, [len(audited), len(easy)]) * len(scored)
    weights *= 1 if held.weights is None else held.weights[scored]
    before, trusted = sample.results[scored], _weighed_unseen(model, sample, votes)
    found: dict[int, ShareSent] = {}
    for choice in (*_narrower(model, reasoning), reasoning):
        sent = hard_held_out(model, held, sample.results, choice)
        within, after = np.flatnonzero(sent[audited]), before.copy()
        after[within] = trusted[within]
        share = hard_share * float(sent.sum() / hard.sum())
        found[len(within)] = ShareSent(
            share,
            choice.agreement if choice.hard_share is None else None,
            choice.hard_share,
            len(within),
            metric_gain(model.card.scoring, held.y[scored], before, after, weights),
            1000 * share * tokens / len(audited),
            cost and 1000 * share * cost / len(audited),
        )
    return [point for point in found.values() if point.rows]


def _weighed_unseen(model: FittedModel, sample: AuditSample, votes: Floats) -> Floats:
    """Each audited row's result, under a weight that was fitted without it."""
    results, parts = sample.results[sample.audited], np.arange(len(votes)) % _PARTS
    for part in range(_PARTS):
        weight = trust_weight(model, sample, np.where(parts == part, np.nan, votes))
        results[parts == part] = weigh(results[parts == part], votes[parts == part], weight)
    return results


def _narrower(model: FittedModel, reasoning: Reasoning) -> Iterator[Reasoning]:
    for fraction in _FRACTIONS:
        if reasoning.hard_share is not None:
            yield replace(reasoning, hard_share=float(f"{fraction * reasoning.hard_share:.2g}"))
            continue
        # The agreement at which no row is hard.
        none = 1.0 if model.card.width == 1 else min(1 / model.card.width, reasoning.agreement)
        agreement = none + fraction * (reasoning.agreement - none)
        yield replace(reasoning, agreement=round(agreement, 4))


def best_share(shares: list[ShareSent]) -> ShareSent | None:
    """The smallest share with nearly all the gain, of those whose gain luck does not explain."""
    helpful = [point for point in shares if point.gain.verdict == "helps"]
    most = max((point.gain.mean for point in helpful), default=0)
    return next((point for point in helpful if point.gain.mean >= _NEARLY * most), None)


def recommend(
    model: FittedModel,
    model_path: str,
    llm: LLM,
    reasoning: Reasoning,
    best: ShareSent | None,
    run: Path,
) -> Recommendation:
    options: dict[str, object] = {"out": "predictions.csv", "threshold": reasoning.threshold}
    if any(member.brought for member in model.card.members):
        options["predictions"] = "PREDICTIONS"
    if best is not None:
        options |= {"llm": llm.name} | _changed(llm) | _changed(reasoning)
        options |= {"price": llm.price and ",".join(map(str, llm.price)), "trust": run}
        options |= {"agreement": best.agreement, "hard_share": best.hard_share}
        # An audit's own limits would stop a prediction of more rows.
        options |= {"budget": None, "max_calls": None}
    words = ["tabthink", "predict", model_path, "DATA"]
    for name, given in options.items():
        for value in given if isinstance(given, list | tuple) else [given] * (given is not None):
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    return Recommendation(best is not None, shlex.join(words))


def _changed(settings: LLM | Reasoning) -> dict[str, object]:
    values = {name: getattr(settings, name) for name in settings.options()}
    return {name: value for name, value in values.items() if value != getattr(type(settings), name)}
