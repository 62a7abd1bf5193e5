"""What an audit found, in the words that the terminal and the viewer share."""

import math
from typing import TYPE_CHECKING

from ..store.base.wording import quoted, rounded
from ..store.runs.journal import dollars
from ..tools.metrics import METRICS
from .formatting import number, percent

if TYPE_CHECKING:
    from ..evaluation.audit.paired import Gain
    from ..evaluation.audit.report import Audit


def verdict(audit: "Audit") -> str:
    if not audit.rows:
        return "No held-out row is hard, so the LLM was not asked. --hard-share 0.1 marks a tenth."
    if audit.verdict == "helps":
        return "On hard rows, the LLM beats the statistical reasoner by more than luck explains."
    if audit.verdict == "hurts":
        return "On hard rows, the LLM is worse than the statistical reasoner."
    if sum(audit.fallbacks.values()) == audit.rows:
        return "The LLM gave no usable answer."
    more = " More --rows would narrow the interval." if audit.rows < audit.hard_rows else ""
    return f"Luck could explain the difference from the statistical reasoner.{more}"


def shared(audit: "Audit") -> str:
    return f"It was shown the cells of {', '.join(map(quoted, audit.shared))}."


def gain(audit: "Audit") -> str:
    found, share = audit.gain, audit.hard_rows / audit.held_out_rows
    p_value = "p < 0.001" if found.p_value < 0.001 else f"p = {found.p_value:.3f}"
    mean, ends = _in_words(audit, found)
    ends = f"95% interval {ends}" if ends else "no interval"
    if audit.metric == "accuracy":
        return (
            f"Net gain on hard rows: {mean} points of accuracy ({ends}; {p_value}). Over all rows, "
            f"that is {100 * found.mean * share:+.2f} points."
        )
    unit = "squared error" if audit.metric == "rmse" else audit.metric_title
    return f"Net gain on hard rows: {mean} in {unit} ({ends}; {p_value})."


def cost_of_fixes(audit: "Audit") -> str:
    fixes = audit.fixed - audit.broken
    each = "The one net fix cost" if fixes == 1 else f"Each of the {fixes:,} net fixes cost"
    if audit.cost_per_net_fix is not None:
        return f"{each} {dollars(audit.cost_per_net_fix)}."
    if audit.tokens_per_net_fix is not None:
        return f"{each} {audit.tokens_per_net_fix:,.0f} tokens; give --price for dollars."
    return ""


def trust(audit: "Audit") -> str:
    effect = vote_effect(audit.trust_weight or 0, METRICS[audit.metric].task == "classification")
    return f"Under --trust, its vote {effect}. Over all rows, by the share sent:"


def vote_effect(weight: float, classifying: bool) -> str:
    if not weight:
        return "changes nothing"
    if classifying:
        digits = max(3, 2 - math.floor(math.log10(abs(weight))))  # A small weight is not "by 1".
        return f"multiplies the odds of its class by {rounded(math.exp(weight), digits)}"
    return f"moves the result {percent(weight)} of the way to it"


def shares(audit: "Audit") -> tuple[list[str], list[list[object]]]:
    """The headings and the lines of a table."""
    title = "points" if audit.metric == "accuracy" else audit.metric_title
    lines: list[list[object]] = [
        [
            percent(point.share),
            point.rows,
            *_in_words(audit, point.gain),
            f"{point.tokens_per_1000_rows:,.0f} tokens"
            if point.cost_per_1000_rows is None
            else dollars(point.cost_per_1000_rows),
        ]
        for point in audit.shares
    ]
    return ["sent", "audited", f"gain ({title})", "95% interval", "for 1,000 rows"], lines


def advice(audit: "Audit") -> str:
    if audit.recommendation and audit.recommendation.use_llm:
        return "Recommended: use the LLM, and weigh its vote by this audit."
    return "Recommended: no LLM."


def _in_words(audit: "Audit", found: "Gain") -> tuple[str, str]:
    """A gain, and its interval if it has one."""
    mean, low, high = (
        f"{100 * x:+.1f}" if audit.metric == "accuracy" else number(x)
        for x in (found.mean, found.low, found.high)
    )
    return mean, f"{low} to {high}" if math.isfinite(found.high - found.low) else ""
