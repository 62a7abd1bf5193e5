"""A suite's scores as a picture: a panel for each kind, with the intervals."""

from collections.abc import Iterable
from pathlib import Path

from ..evaluation.suites.report import Report
from ..store.base.errors import InputError
from ..store.files.atomic import check_output, writing_file

_SUFFIXES = (".png", ".svg", ".pdf")
_ACROSS = 4


def check_plot_output(path: Path, inputs: Iterable[object]) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"Cannot write {path}: a plot's name must end in {', '.join(_SUFFIXES)}.")
    check_output(path, inputs)


def write_plot(report: Report, path: Path) -> None:
    from matplotlib.figure import Figure

    systems, count = report.systems, len(report.systems[0].scores)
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
        axes.set_title(scores[0].kind, loc="left", fontweight="bold")
        if scores[0].metric == "absolute_difference":
            axes.set_xlabel("absolute difference (lower is better)")
            axes.set_xlim(left=0)
        else:
            axes.set_xlabel(scores[0].metric.replace("_", " ").replace("f1", "F1"))
            axes.set_xlim(0, 1)
        axes.set_yticks(range(len(systems)), [s.name for s in systems], parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
    for axes in panels[count:]:
        axes.set_visible(False)
    panels[0].invert_yaxis()
    figure.suptitle(f"{report.questions} questions on {report.entities} entities; 95% intervals")
    with writing_file(path) as temporary:
        figure.savefig(temporary, format=path.suffix.lower()[1:], dpi=130)
