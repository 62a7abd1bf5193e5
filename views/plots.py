"""Pictures: the critical-difference diagram of a benchmark, a suite's scores, and attention."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ..evaluation.bench.ranks import LEVEL, Ranking
from ..evaluation.leaderboard.methods import kind_of
from ..evaluation.suites.attention import AttentionReport
from ..evaluation.suites.report import Report
from ..store.base.errors import InputError
from ..store.files.atomic import check_output, writing_file
from .formatting import words

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLORS = {"tabthink": "#c2410c", "baseline": "#111827", "model": "#2563eb"}
_INCHES_A_LINE = 0.26
_BAR_SPACING = 0.5
_SUFFIXES = (".png", ".svg", ".pdf")
_ACROSS, _MOST_PANELS = 4, 40


def save_diagram(ranking: Ranking, title: str, paths: Iterable[Path]) -> None:
    """Each path's extension decides its format."""
    from matplotlib import rc_context

    figure = draw_diagram(ranking, title)
    for path in paths:
        # Without a salt and a blank date, the same results would give different files.
        with rc_context({"svg.hashsalt": "tabthink"}), writing_file(path) as temporary:
            figure.savefig(
                temporary,
                format=path.suffix[1:],
                dpi=150,
                bbox_inches="tight",
                metadata={"Date": None},
            )


def draw_diagram(ranking: Ranking, title: str) -> "Figure":
    """The best method is on the left. Heights are in lines of text, downward from the axis."""
    from matplotlib.figure import Figure

    ranks, count = ranking.average_ranks, len(ranking.average_ranks)
    left, top = math.ceil(count / 2), 1.2 + _BAR_SPACING * len(ranking.cliques)
    figure = Figure(figsize=(6.5, _INCHES_A_LINE * (top + left)))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set(xlim=(1, count), ylim=(top + left, 0), xticks=range(1, count + 1), yticks=[])
    axes.xaxis.tick_top()
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    axes.set_title(title, fontsize=11, pad=12)
    axes.set_xlabel(
        f"Average rank. A bar joins methods that do not differ (Wilcoxon-Holm, {LEVEL:g}).",
        fontsize=9,
        color="#4b5563",
    )
    margin = 0.02 * (count - 1)
    for place, (method, rank) in enumerate(ranks.items()):
        color, on_left = _COLORS[kind_of(method)], place < left
        height = top + (place if on_left else count - 1 - place)
        edge = 1 - margin if on_left else count + margin
        axes.plot([rank, rank, edge], [0, height, height], color=color, lw=1, clip_on=False)
        axes.text(
            edge,
            height,
            f"{method}  {rank:.2f} " if on_left else f" {rank:.2f}  {method}",
            color=color,
            weight="bold" if kind_of(method) == "tabthink" else "normal",
            ha="right" if on_left else "left",
            va="center",
            parse_math=False,
        )
    for level, clique in enumerate(ranking.cliques):
        ends = [ranks[clique[0]] - margin / 3, ranks[clique[-1]] + margin / 3]
        height = 0.6 + _BAR_SPACING * level
        axes.plot(ends, [height, height], color="#4b5563", lw=3.5, clip_on=False)
    return figure


def check_plot_output(path: Path, inputs: Iterable[object]) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"Cannot write {path}: a plot's name must end in {', '.join(_SUFFIXES)}.")
    check_output(path, inputs)


def write_plot(report: Report, path: Path) -> None:
    from matplotlib.figure import Figure

    systems, count = report.systems, min(len(report.systems[0].scores), _MOST_PANELS)
    across, down = min(count, _ACROSS), -(-count // _ACROSS)
    size = (2 + 2.8 * across, down * (1.1 + 0.27 * len(systems)) + 0.4)
    figure = Figure(figsize=size, layout="constrained")
    panels = list(figure.subplots(down, across, sharey=True, squeeze=False).flat)
    for at, axes in enumerate(panels[:count]):
        scores = [system.scores[at] for system in systems]
        for place, score in enumerate(scores):
            axes.barh(place, score.value, color=f"C{place % 10}", alpha=0.8)
            if score.low is not None and score.high is not None:
                axes.hlines(place, score.low, score.high, color="black", linewidth=1)
        axes.set_title(scores[0].kind, loc="left", fontweight="bold", parse_math=False)
        if scores[0].metric == "absolute_difference":
            axes.set_xlabel("absolute difference (lower is better)")
            axes.set_xlim(left=0)
        else:
            axes.set_xlabel(words(scores[0].metric))
            axes.set_xlim(0, 1)
        axes.set_yticks(range(len(systems)), [s.name for s in systems], parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
    for axes in panels[count:]:
        axes.set_visible(False)
    panels[0].invert_yaxis()
    about = f" on {report.entities} entities" if report.entities else ""
    figure.suptitle(f"{report.questions} questions{about}; 95% intervals")
    _save(figure, path)


def write_attention_plot(report: AttentionReport, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for level, found in report.details.items():
        layers = range(1, len(found.by_layer) + 1)
        axes.plot(layers, found.by_layer, marker=".", label=words(level))
    axes.set(xlabel="layer", ylabel="share of attention to the matching facts", ylim=(0, None))
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.set_title(f"{report.model}: {report.requests} retrieval requests", parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    _save(figure, path)


def _save(figure: "Figure", path: Path) -> None:
    with writing_file(path) as temporary:
        figure.savefig(temporary, format=path.suffix.lower()[1:], dpi=130)
