"""A suite and its scores in the terminal."""

from typing import Any

from ....evaluation.suites.report import PairedComparison, Report, System
from ....store.base.wording import counted
from ...formatting import interval, percent, words
from ..console import out, plain, say, table


def show_suite(made: dict[str, Any]) -> None:
    """The result of `queries make`."""
    say(
        f"Wrote {made['out']}: {made['questions']:,} questions",
        f" on {made['entities']:,} {made['plural']}.",
        style="bold",
    )
    say("Kinds: " + ", ".join(f"{kind} ({count})" for kind, count in made["kinds"].items()))
    say("Levels: " + ", ".join(made["levels"]))
    say(f"A fact: {made['sample_facts']}")
    say(f"A question: {made['sample_question']}")


def show_report(report: Report) -> None:
    gaps = {(c.second, c.kind, c.metric): c for c in report.comparisons}
    one_file = len({system.file for system in report.systems}) == 1
    headers = ["strategy", "score (95%)", "variance", "unreadable"]
    if one_file and report.comparisons:
        headers.append(f"against {report.comparisons[0].first}")
    say(f"{counted(report.questions, 'question')} on {report.entities:,} entities")
    for at, first in enumerate(report.systems[0].scores):
        rows = []
        for system in report.systems:
            score = system.scores[at]
            gap = gaps.get((system.name, score.kind, score.metric))
            value, variance = (
                f"{score.value:.2f} ({interval(score.low, score.high)})",
                score.wording_variance,
            )
            rows.append([system.name, value, variance, score.unreadable, gap and _gap(gap)])
        shown = len(headers) if any(row[-1] for row in rows) else 4
        say()
        order = " (lower is better)" * (first.metric == "absolute_difference")
        title = f"{first.kind}: {words(first.metric)}{order}"
        out.print(table(headers[:shown], (row[:shown] for row in rows), title))
    say()
    totals = ["strategy", "tokens in", "out", "unreadable", "fill rate", "misses"]
    out.print(table(totals, map(_totals, report.systems)))
    if not one_file:
        say()
        lines = ([c.first, c.second, c.kind, _gap(c)] for c in report.comparisons)
        out.print(table(["first", "second", "kind", "second minus first"], lines, "Pair by pair"))
    say(
        "Variance is over the wordings. An unreadable answer counts as wrong.",
        style="dim",
    )


def _gap(gap: PairedComparison) -> Any:
    verdict, style = "", ""
    if gap.better is not None:
        verdict, style = (" better", "green") if gap.better == gap.second else (" worse", "red")
    return plain(f"{gap.difference:+.2f} ({interval(gap.low, gap.high)}){verdict}", style)


def _totals(system: System) -> list[object]:
    misses = str(len(system.misses))
    if system.blamed and system.misses:
        misses += f": {system.blamed['extraction']} extraction, {system.blamed['request']} request"
    tokens = system.input_tokens, system.output_tokens
    return [system.name, *tokens, system.unreadable, percent(system.fill_rate, 1), misses]
