"""The finding of an audit."""

import math
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from ...agents.llm.settings import LLM
from ...agents.reasoners.settings import Reasoning
from ...graph.fit.model import FittedModel
from ...graph.predict.parts import pick, with_answers
from ...store.base.arrays import Floats, Labels, Weights, weights_of
from ...store.runs.journal import Usage, read_calls, total_usage
from ...tools.metrics import METRICS, Metric
from .paired import Gain, Verdict, accuracy_gain, metric_gain, squared_error_gain
from .sample import AuditSample
from .shares import Recommendation, ShareSent, best_share, recommend, shares_sent, trust_weight


@dataclass(frozen=True)
class Audit:
    """The LLM against the statistical reasoner, on the same hard rows."""

    verdict: Verdict
    fixed: int
    """Rows that only the LLM got right; for regression, rows where it came closer."""
    broken: int
    """Rows that only the statistical reasoner got right, or where it came closer."""
    fallbacks: dict[str, int]
    """Rows on which the LLM failed, by cause. They count as ties."""
    rows: int
    hard_rows: int
    held_out_rows: int
    metric: str
    """The one that the model was fitted for."""
    statistical_score: float | None
    llm_score: float | None
    """On the audited rows, with the LLM's answers taken as given."""
    gain: Gain
    """On the hard rows, in that metric, and above 0 if better; for RMSE, in squared error."""
    cost_per_net_fix: float | None
    """The dollars spent, over `fixed` minus `broken`; None without a price or a net fix."""
    tokens_per_net_fix: float | None
    usage: Usage
    llm: str
    mode: str
    run: str
    shared: tuple[str, ...] = ()
    trust_weight: float | None = None
    """What the LLM's vote counts for under `trust`."""
    shares: tuple[ShareSent, ...] = ()
    """The gain and the cost of sending each share of the rows."""
    recommendation: Recommendation | None = None
    positive: str | None = None
    """The class that F1 and PR AUC are of."""

    @property
    def metric_title(self) -> str:
        return METRICS[self.metric].title_for(self.positive)

    def to_json(self) -> dict[str, Any]:
        shares = [asdict(point) | {"gain": point.gain.to_json()} for point in self.shares]
        return asdict(self) | {"gain": self.gain.to_json(), "shares": shares}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        shares = [one | {"gain": Gain.from_json(one["gain"])} for one in stored.get("shares", ())]
        exact = {"gain": Gain.from_json(stored["gain"]), "shares": shares}
        return TypeAdapter(cls).validate_python(stored | exact)


def report(
    model: FittedModel,
    model_path: str,
    llm: LLM,
    reasoning: Reasoning,
    sample: AuditSample,
    results: pl.DataFrame,
    run: Path,
) -> Audit:
    """From the audited rows' `results`, with classes as indices, and the journal of `run`."""
    outcomes, metric = Counter(results["outcome"]), model.card.scoring
    fixed, broken = outcomes["fixed"], outcomes["broken"]
    y, weights = sample.held.y[sample.audited], weights_of(sample.held.weights, sample.audited)
    votes = np.where(results["cause"].is_null(), results["prediction"], np.nan)
    before = sample.results[sample.audited]
    after = with_answers(before, votes, None)

    def score(values: Floats) -> float | None:
        found = metric.score(y, values, weights) if len(y) else math.nan
        return found if math.isfinite(found) else None

    # The journal may also hold the rows of an earlier, larger audit.
    calls = read_calls(run, {key for keys in results["keys"] for key in keys})
    tokens = int(calls["input_tokens"].sum()) + int(calls["output_tokens"].sum())
    cost, net = float(calls["cost"].sum()) if calls["cost"].count() else None, fixed - broken
    gain = _gain(metric, y, before, after, weights)
    weight = trust_weight(model, sample, votes)
    shares = shares_sent(model, reasoning, sample, votes, tokens, cost)
    best = best_share(shares) if weight else None
    return Audit(
        verdict=gain.verdict,
        fixed=fixed,
        broken=broken,
        fallbacks=dict(Counter(results["cause"].drop_nulls()).most_common()),
        rows=len(y),
        hard_rows=sample.hard_rows,
        held_out_rows=sample.all_rows,
        metric=metric.name,
        statistical_score=score(before),
        llm_score=score(after),
        gain=gain,
        cost_per_net_fix=cost / net if cost is not None and net > 0 else None,
        tokens_per_net_fix=tokens / net if net > 0 else None,
        usage=total_usage(run),
        llm=llm.name,
        mode=reasoning.mode,
        run=str(run),
        shared=tuple(reasoning.share),
        trust_weight=weight,
        shares=tuple(shares),
        recommendation=recommend(model, model_path, llm, reasoning, best, run),
        positive=model.card.positive_label,
    )


def _gain(metric: Metric, y: Labels, before: Floats, after: Floats, weights: Weights) -> Gain:
    if metric.name == "rmse":
        scale = 1 if weights is None or not len(y) else np.sqrt(weights / weights.mean())
        return squared_error_gain((pick(before) - y) * scale, (pick(after) - y) * scale)
    if metric.name == "accuracy" and weights is None:
        was, now = pick(before) == y, pick(after) == y
        return accuracy_gain(int((now & ~was).sum()), int((was & ~now).sum()), len(y))
    return metric_gain(metric, y, before, after, weights)
