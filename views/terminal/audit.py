"""An audit in the terminal: the verdict first, then what it rests on."""

import math

from ...evaluation.audit.report import Audit
from ...store.runs.journal import dollars
from ..formatting import spell
from .console import out, plain, say, table
from .usage import show_fallbacks, show_usage

_STYLES = {"helps": "bold green", "hurts": "bold red", "inconclusive": "bold yellow"}


def show_audit(audit: Audit) -> None:
    say("Verdict: ", plain(audit.verdict, _STYLES[audit.verdict]), ". ", _meaning(audit))
    if not audit.rows:
        return
    say(
        f"{audit.llm} was given {audit.rows:,} of the {audit.hard_rows:,} hard rows among "
        f"{audit.held_out_rows:,} held-out training rows, in mode {audit.mode}."
    )
    say()
    scores = [("statistical", audit.statistical_score), (audit.llm, audit.llm_score)]
    out.print(table(["reasoner", "accuracy" if _classifying(audit) else "RMSE"], scores))
    say()
    ties, net = audit.rows - audit.fixed - audit.broken, audit.fixed - audit.broken
    meaning = "" if _classifying(audit) else " A row is fixed when the LLM comes closer."
    say(f"Rows fixed {audit.fixed:,}, broken {audit.broken:,}, tied {ties:,}.{meaning}")
    say(_gain(audit))
    if audit.cost_per_net_fix is not None:
        say(f"Each of the {net:,} net fixes cost {dollars(audit.cost_per_net_fix)}.")
    elif audit.tokens_per_net_fix is not None:
        tokens = f"{audit.tokens_per_net_fix:,.0f} tokens"
        say(f"Each of the {net:,} net fixes cost {tokens}; give --price for dollars.")
    show_fallbacks(audit.fallbacks)
    show_usage(audit.usage)
    say("Run: ", audit.run)


def _classifying(audit: Audit) -> bool:
    return audit.metric == "accuracy"


def _meaning(audit: Audit) -> str:
    if not audit.rows:
        return "No held-out row is hard, so the LLM was not asked. A higher --agreement marks more."
    if audit.verdict == "helps":
        return "On hard rows, the LLM beats the statistical reasoner by more than luck explains."
    if audit.verdict == "hurts":
        return "On hard rows, the LLM is worse than the statistical reasoner: predict without it."
    if sum(audit.fallbacks.values()) == audit.rows:
        return "The LLM gave no usable answer."
    more = " More --rows would narrow the interval." if audit.rows < audit.hard_rows else ""
    return f"Luck could explain the difference from the statistical reasoner.{more}"


def _gain(audit: Audit) -> str:
    gain, share = audit.gain, audit.hard_rows / audit.held_out_rows
    p_value = "p < 0.001" if gain.p_value < 0.001 else f"p = {gain.p_value:.3f}"
    if _classifying(audit):
        mean, low, high = (f"{100 * value:+.1f}" for value in (gain.mean, gain.low, gain.high))
        return (
            f"Net gain on hard rows: {mean} points of accuracy (95% interval {low} to {high}; "
            f"{p_value}). Over all rows, that is {100 * gain.mean * share:+.2f} points."
        )
    bounded = math.isfinite(gain.low) and math.isfinite(gain.high)
    interval = f"95% interval {spell(gain.low)} to {spell(gain.high)}" if bounded else "no interval"
    return f"Net gain on hard rows: {spell(gain.mean)} in squared error ({interval}; {p_value})."
