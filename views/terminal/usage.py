"""What an LLM cost, or would cost."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...agents.llm.tokens import Estimate
from ...store.base.wording import counted, quoted
from ...store.runs.journal import Usage, dollars
from ..formatting import duration, words
from .console import say

_ADVICE = {
    "truncated": "Replies were cut off: raise --max-tokens.",
    "thinking": "Thinking took whole replies: raise --max-tokens, or lower --reasoning-effort.",
    "timeout": "Requests timed out: raise --timeout, or lower --concurrency.",
}


def usage_line(usage: Usage) -> str:
    """A run's totals as one sentence."""
    calls = counted(usage.calls, "call")
    counts = {"failed": usage.failed_calls, "in flight": usage.calls_in_flight}
    if of_them := ", ".join(f"{count:,} {state}" for state, count in counts.items() if count):
        calls += f" ({of_them})"
    line = f"LLM: {calls}, {usage.input_tokens:,} input and {usage.output_tokens:,} output tokens"
    if usage.cached_tokens:
        line += f" ({usage.cached_tokens:,} of the input cached)"
    if usage.cost is not None:
        line += f", {dollars(usage.cost)}"
    if usage.estimated_calls:
        line += f"; tokens are estimated for {counted(usage.estimated_calls, 'call')}"
    if usage.unanswered_calls:
        line += f"; {counted(usage.unanswered_calls, 'call')} got no answer, and may be billed too"
    return line + "."


def show_usage(usage: Usage) -> None:
    say(usage_line(usage))


def show_unfinished(usage: Usage) -> None:
    say("The run has no result yet. If it was stopped, the same command resumes it.")
    show_usage(usage)


def show_calls(calls: Iterable[Mapping[str, Any]], prompts: bool) -> None:
    """A line for each of the journal's attempts, and on request its prompt and reply."""
    for call in calls:
        tokens = f"{call['input_tokens']:,} + {call['output_tokens']:,} tokens"
        about = f"{words(call['step'])}, attempt {call['attempt']}: {call['cause'] or 'valid'}"
        say(f"  Call {call['call']}, {about}, {tokens}, {duration(call['seconds'])}", style="dim")
        if prompts:
            say("  Prompt:\n", call["prompt"])
            say("  Reply:\n", call["reply"])


def show_fallbacks(causes: Mapping[str, int]) -> None:
    """Say how many rows took the statistical answer because the LLM failed, and why."""
    if not causes:
        return
    ranked = sorted(causes.items(), key=lambda item: (-item[1], item[0]))
    reasons = ", ".join(f"{count:,} {words(cause)}" for cause, count in ranked)
    advice = [_ADVICE[cause] for cause, _ in ranked if cause in _ADVICE]
    rows = counted(sum(causes.values()), "row")
    say(f"{rows} fell back to the statistical answer ({reasons}).", style="yellow")
    say(" ".join([*advice, "The same command tries those rows again."]))


def show_estimate(estimate: Estimate) -> None:
    """The result of a dry run."""
    if estimate.sample_prompt:
        say("A sample prompt:", style="bold")
        say(estimate.sample_prompt)
        say()
    say("Dry run: nothing was sent.", style="bold")
    lines = [(words(name), f"{count:,}") for name, count in estimate.counts.items()]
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
    if estimate.shared:
        say(
            f"For each hard row and its nearest neighbours, the LLM would see: "
            f"{', '.join(map(quoted, estimate.shared))}; the label's name; and its classes' names."
        )
    say("Retries, and a model that thinks before it replies, cost more.", style="dim")


def _cost(estimate: Estimate) -> str:
    if estimate.cost is None or estimate.max_cost is None:
        return "unknown: give --price IN,OUT, in US dollars for a million tokens"
    return f"about {dollars(estimate.cost)}, or {dollars(estimate.max_cost)} at the longest replies"
