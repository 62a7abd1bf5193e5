"""A suite and its scores in the terminal."""

import sys
from typing import Any

from ....evaluation.suites.attention import AttentionReport, Mean
from ....evaluation.suites.imported.scoring import WHOLE_SUITE, ImportedReport
from ....evaluation.suites.report import PairedComparison, Report, System
from ....store.base.wording import counted, listed
from ...formatting import interval, percent, words
from ..console import out, plain, say, show_error, table
from ..exits import UNDER_STANDARD

_FLAWS = {
    "failed": "Left out, since the gold query fails",
    "empty": "Kept, though it returns nothing",
    "tie": "Kept, though it cuts a tie",
    "differs": "Kept, though it does not give the written answer",
}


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


def show_import(imported: dict[str, Any]) -> None:
    """The result of `queries import`. Each problem has had a warning of its own."""
    questions, sources = counted(imported["questions"], "question"), imported["sources"]
    say(f"Wrote {imported['out']}: {questions} on {counted(sources, 'source')}.", style="bold")
    if imported["tags"]:
        say("Tags: " + ", ".join(f"{tag} ({count})" for tag, count in imported["tags"].items()))
    for flaw, title in _FLAWS.items():
        if ids := [problem["id"] for problem in imported["problems"] if problem["flaw"] == flaw]:
            say(f"{title}: {listed(ids, len(ids), 20)}")


def show_report(report: Report) -> None:
    if isinstance(report, ImportedReport):
        _show_imported(report)
    else:
        _show_made(report)


def exit_if_under(report: Report, least: float | None) -> None:
    shares = {system.name: report.share_right(system) for system in report.systems}
    if under := [
        f"{name} has {share:.4g}" for name, share in shares.items() if share < (least or 0)
    ]:
        show_error(f"the share right is under {least:g}: {', '.join(under)}.", "Failed")
        sys.exit(UNDER_STANDARD)


def _show_imported(report: ImportedReport) -> None:
    say(f"{counted(report.questions, 'question')} on {counted(report.sources, 'source')}")
    headers = ["strategy", "accuracy (95%)", "wrong", "refused", "failed", "tokens in", "out"]
    out.print(table(headers, (_outcomes(report, system) for system in report.systems)))
    if report.by_tag:
        tags = report.systems[0].scores[1:]
        rows = ([t.kind, t.questions, *map(_share, report.by_tag[t.kind].values())] for t in tags)
        say()
        out.print(table(["tag", "questions", *report.accuracy], rows, "Accuracy by tag"))
    if overall := [gap for gap in report.comparisons if gap.kind == WHOLE_SUITE]:
        lines = ([gap.first, gap.second, _gap(gap)] for gap in overall)
        say()
        out.print(table(["first", "second", "second minus first"], lines, "Pair by pair"))
    for name, count in report.unflagged.items():
        say(f"{name}: {counted(count, 'wrong answer')} had neither a warning nor `disagreed`.")
    for system in report.systems:
        if ids := [miss.id for miss in system.misses]:
            say(f"Missed by {system.name}: {listed(ids, len(ids), 10)}", style="dim")


def _outcomes(report: ImportedReport, system: System) -> list[object]:
    score, refused = system.scores[0], report.refused[system.name]
    counts = len(system.misses) - refused - system.unreadable, refused, system.unreadable
    accuracy = f"{_share(score.value)} ({interval(score.low, score.high)})"
    return [system.name, accuracy, *counts, system.input_tokens, system.output_tokens]


def _share(value: float) -> str:
    return f"{value:.2f}"


def show_attention(report: AttentionReport) -> None:
    def scaled(mean: Mean | None, scale: int, sign: str = "") -> str | None:
        if mean is None:
            return None
        low, high = (None if end is None else scale * end for end in (mean.low, mean.high))
        return f"{scale * mean.value:{sign}.2f} ({interval(low, high)})"

    requests = counted(report.requests, "retrieval request")
    say(f"{report.model}: {requests} on {counted(report.entities, 'entity', 'entities')}")
    shares = (
        [
            name,
            scaled(d.attention, 100),
            scaled(d.against_natural, 100, "+"),
            f"{100 * d.header:.2f}",
        ]
        for name, d in report.details.items()
    )
    headers = ["level", "matching facts (95%)", "against natural", "header"]
    say()
    out.print(table(headers, shares, "Share of the request's attention, in hundredths"))
    each = (
        [
            name,
            scaled(d.per_token, 10_000),
            d.others_per_token and f"{1e4 * d.others_per_token:.2f}",
            d.tokens,
        ]
        for name, d in report.details.items()
    )
    headers = ["level", "matching facts (95%)", "other facts", "tokens in all"]
    say()
    out.print(table(headers, each, "For each token, in ten-thousandths"))


def _show_made(report: Report) -> None:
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
