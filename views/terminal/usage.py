"""What an LLM cost, or would cost."""

from collections.abc import Mapping

from ...agents.llm.tokens import Estimate
from ...store.runs.journal import Usage, dollars
from .console import say

_ADVICE = {
    "truncated": "Replies were cut off: raise --max-tokens.",
    "timeout": "Requests timed out: raise --timeout, or lower --concurrency.",
}


def usage_line(usage: Usage) -> str:
    """A run's totals as one sentence."""
    calls = _count(usage.calls, "call")
    if usage.failed_calls:
        calls += f" ({usage.failed_calls:,} failed)"
    line = f"LLM: {calls}, {usage.input_tokens:,} input and {usage.output_tokens:,} output tokens"
    if usage.cost is not None:
        line += f", {dollars(usage.cost)}"
    if usage.estimated_calls:
        line += f"; tokens are estimated for {_count(usage.estimated_calls, 'call')}"
    return line + "."


def show_usage(usage: Usage) -> None:
    say(usage_line(usage))


def show_fallbacks(causes: Mapping[str, int]) -> None:
    """Say how many rows took the statistical answer because the LLM failed, and why."""
    if not causes:
        return
    ranked = sorted(causes.items(), key=lambda item: (-item[1], item[0]))
    reasons = ", ".join(f"{count:,} {cause.replace('_', ' ')}" for cause, count in ranked)
    advice = [_ADVICE[cause] for cause, _ in ranked if cause in _ADVICE]
    rows = _count(sum(causes.values()), "row")
    say(f"{rows} fell back to the statistical answer ({reasons}).", style="yellow")
    say(" ".join([*advice, "The same command tries those rows again."]))


def show_estimate(estimate: Estimate) -> None:
    """The result of a dry run."""
    if estimate.sample_prompt:
        say("A sample prompt:", style="bold")
        say(estimate.sample_prompt)
        say()
    say("Dry run: nothing was sent.", style="bold")
    lines = [(name.replace("_", " "), f"{count:,}") for name, count in estimate.counts.items()]
    reused = f" ({estimate.reused_calls:,} more are answered already)"
    lines += [
        ("calls", f"{estimate.calls:,}" + (reused if estimate.reused_calls else "")),
        ("input tokens", f"about {estimate.input_tokens:,}"),
        (
            "output tokens",
            f"about {estimate.output_tokens:,}, at most {estimate.max_output_tokens:,}",
        ),
        ("cost", _cost(estimate)),
    ]
    width = max(len(name) for name, _ in lines)
    for name, value in lines:
        say(f"  {name.capitalize():<{width}}  {value}")
    say("Retries, and a model that thinks before it replies, cost more.", style="dim")


def _cost(estimate: Estimate) -> str:
    if estimate.cost is None or estimate.max_cost is None:
        return "unknown: give --price IN,OUT, in US dollars for a million tokens"
    return f"about {dollars(estimate.cost)}, or {dollars(estimate.max_cost)} at the longest replies"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
