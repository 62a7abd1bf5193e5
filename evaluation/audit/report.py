"""The finding of an audit."""

import math
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from ...agents.llm.settings import LLM
from ...graph.fit.model import FittedModel
from ...store.runs.journal import Usage, read_calls, total_usage
from ...tools.metrics import root_mean_square
from .paired import Gain, Verdict, accuracy_gain, squared_error_gain


@dataclass(frozen=True)
class Audit:
    """The LLM against the statistical reasoner, on the same hard rows."""

    verdict: Verdict
    fixed: int
    """Rows that only the LLM got right; for regression, rows where it came closer."""
    broken: int
    fallbacks: dict[str, int]
    """Rows on which the LLM failed, by cause. They count as ties."""
    rows: int
    hard_rows: int
    held_out_rows: int
    metric: str
    """`accuracy` or `rmse`, whatever the model was fitted for."""
    statistical_score: float | None
    llm_score: float | None
    gain: Gain
    """For a hard row: in accuracy, or the fall in squared error."""
    cost_per_net_fix: float | None
    """In US dollars; None without a price or a net fix."""
    tokens_per_net_fix: float | None
    usage: Usage
    llm: str
    mode: str
    run: str

    def to_json(self) -> dict[str, Any]:
        gain = {name: x if math.isfinite(x) else None for name, x in asdict(self.gain).items()}
        return asdict(self) | {"gain": gain}


def report(
    results: pl.DataFrame, model: FittedModel, hard_rows: int, llm: LLM, mode: str, path: Path
) -> Audit:
    """From the audited rows, with classes as indices, and the journal of the run at `path`."""
    outcomes, y = Counter(results["outcome"]), results["label"].to_numpy()
    fixed, broken, classifying = outcomes["fixed"], outcomes["broken"], model.card.width > 1
    errors = [results[name].to_numpy() - y for name in ("statistical_prediction", "prediction")]
    gain = accuracy_gain(fixed, broken, len(y)) if classifying else squared_error_gain(*errors)
    score = (lambda error: float((error == 0).mean())) if classifying else root_mean_square
    # The journal may also hold the rows of an earlier, larger audit.
    calls = read_calls(path, {key for keys in results["keys"] for key in keys})
    sent, written = int(calls["input_tokens"].sum()), int(calls["output_tokens"].sum())
    cost, net = float(calls["cost"].sum()) if calls["cost"].count() else None, fixed - broken
    return Audit(
        verdict=gain.verdict,
        fixed=fixed,
        broken=broken,
        fallbacks=dict(Counter(results["cause"].drop_nulls()).most_common()),
        rows=len(y),
        hard_rows=hard_rows,
        held_out_rows=len(model.training.held),
        metric="accuracy" if classifying else "rmse",
        statistical_score=score(errors[0]) if len(y) else None,
        llm_score=score(errors[1]) if len(y) else None,
        gain=gain,
        cost_per_net_fix=cost / net if cost is not None and net > 0 else None,
        tokens_per_net_fix=(sent + written) / net if net > 0 else None,
        usage=total_usage(path),
        llm=llm.name,
        mode=mode,
        run=str(path),
    )
