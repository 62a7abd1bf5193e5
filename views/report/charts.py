"""The chart that suits a result's shape, if one does. It is chosen by rule.

| Result | Chart |
| A time, and measures | Lines |
| Labels, and measures | Bars, of the measure that orders the rows, or else the first |
| A time, a label with a few values, and a measure | A line for each value |
| Two keys of any other kind, and a measure | A heat map |
"""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from .readable import ShownColumn

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Draw = Callable[["Axes"], None]

_MOST_BARS, _MOST_LINES, _MOST_SIDE, _MOST_TICKS, _LONGEST_LABEL = 30, 6, 30, 12, 40
_MOST_POINTS, _MOST_MARKED, _WIDTH = 5000, 40, 7.2
_COLORS = ["#2563eb", "#c2410c", "#059669", "#7c3aed", "#6b7280", "#ca8a04"]
_STYLE: dict[str, Any] = {
    "font.size": 9, "text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "tabthink",
    "axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": "#9ca3af",
    "axes.axisbelow": True, "grid.color": "#e5e7eb", "legend.frameon": False,
}  # fmt: skip


def chart(columns: Sequence[ShownColumn], kind: str, title: str = "") -> bytes | None:
    """As `svg` or `png`; None if no chart suits."""
    if (draw := _chosen(columns)) is None:
        return None
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        # An SVG's text is drawn by its viewer, which has more fonts.
        warnings.filterwarnings("ignore" if kind == "svg" else "error", "Glyph .* missing")
        figure, file = Figure(figsize=(_WIDTH, 2.8), layout="tight"), io.BytesIO()
        draw(axes := figure.subplots())
        axes.set_title(title, loc="left", fontweight="bold", wrap=True)
        figure.savefig(file, format=kind, dpi=200, metadata={"Date": None})
    return file.getvalue()


def _chosen(columns: Sequence[ShownColumn]) -> Draw | None:
    rows = len(columns[0].cells) if columns else 0
    if not 1 < rows <= _MOST_POINTS:
        return None
    keys = [column for column in columns if column.role != "measure"]
    measures = [c for c in columns if c.role == "measure" and c.cells.count()]
    # Whole numbers that the rows are grouped by, such as an hour or an age, are keys too.
    while len(measures) > 1 and not _tell_apart(keys) and measures[0].cells.dtype.is_integer():
        keys.append(measures.pop(0))
    if not measures or not _tell_apart(keys):
        return None
    times = [key for key in keys if key.role != "label" and key.cells.n_unique() > 2]
    if len(keys) == 1 and times:
        lines = _of_one_size(measures)
        return lambda axes: _lines(axes, keys[0], {m.heading: m.cells for m in lines}, measures[0])
    if len(keys) == 2 and all(key.cells.n_unique() < rows for key in keys) and times:
        other = keys[1] if keys[0] is times[0] else keys[0]
        if other.role == "label" and other.cells.n_unique() <= _MOST_LINES:
            return lambda axes: _lines(axes, times[0], _split(measures[0], other), measures[0])
        if all(key.cells.n_unique() <= _MOST_SIDE for key in keys):
            return lambda axes: _heat_map(axes, keys[0], keys[1], measures[-1])
    ranked = next((m for m in measures if m.orders), measures[0])
    return (lambda axes: _bars(axes, keys, ranked)) if rows <= _MOST_BARS else None


def _tell_apart(keys: Sequence[ShownColumn]) -> bool:
    return bool(keys) and bool(pl.DataFrame([key.cells for key in keys]).is_unique().all())


def _numbers(cells: pl.Series) -> pl.Series:
    numbers = cells.cast(pl.Float64)
    return numbers.set(numbers.is_finite().not_().fill_null(False), None)


def _of_one_size(measures: Sequence[ShownColumn]) -> list[ShownColumn]:
    """The first, and those that can share its axis."""
    sizes = [_numbers(measure.cells).abs().fill_null(0).sort()[-1] for measure in measures]
    first = measures[0]
    return [
        measure
        for measure, size in zip(measures, sizes, strict=True)
        if sizes[0] / 3 <= size <= sizes[0] * 3 and measure.places == first.places
    ][:_MOST_LINES]


def _split(measure: ShownColumn, by: ShownColumn) -> dict[str, pl.Series]:
    return {
        _label(by, value): measure.cells.set(by.cells.ne_missing(value), None)
        for value in by.cells.unique(maintain_order=True)
    }


def _label(column: ShownColumn, value: Any) -> str:
    text = " ".join("".join(c if c.isprintable() else " " for c in column.text(value)).split())
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"


def _lines(axes: "Axes", x: ShownColumn, lines: dict[str, pl.Series], unit: ShownColumn) -> None:
    """Dates and numbers keep their distances, so that a gap shows as one."""
    is_text = x.cells.dtype == pl.String
    places = x.cells.rank("dense") if is_text else x.cells.to_physical().cast(pl.Float64)
    drawn = []
    for color, cells in zip(_COLORS, lines.values(), strict=False):
        points = pl.DataFrame({"x": places, "y": _numbers(cells)}).drop_nulls().sort("x")
        marker = "o" if len(points) <= _MOST_MARKED else None
        drawn += axes.plot(*map(list, points), color=color, marker=marker, markersize=3.5)
    ticks = pl.DataFrame({"x": places, "value": x.cells}).drop_nulls().unique().sort("x")
    ticks = ticks.gather_every(-(-len(ticks) // _MOST_TICKS))
    axes.set_xticks(ticks["x"].to_list(), [_label(x, value) for value in ticks["value"]])
    axes.tick_params("x", labelsize=8, labelrotation=30 * (len(ticks) > 8))
    axes.set(xlabel=x.heading, ylabel=unit.heading if len(lines) == 1 else "")
    low, high = axes.get_ylim()
    axes.set_ylim(min(low, 0), max(high, 0) * 1.05)
    axes.yaxis.set_major_formatter(f"{{x:,.{'0%' if unit.is_share else '10g'}}}")
    axes.grid(axis="y")
    if len(lines) > 1:
        axes.legend(drawn, list(lines), loc="upper left", bbox_to_anchor=(1, 1))


def _bars(axes: "Axes", keys: Sequence[ShownColumn], measure: ShownColumn) -> None:
    """In the result's order. A name is shown in place of its id."""
    keys = [key for key in keys if not key.cells.dtype.is_integer()][:2] or keys
    rows = range(len(measure.cells))
    axes.figure.set_figheight(0.9 + 0.26 * len(rows))  # type: ignore[union-attr]
    bars = axes.barh(rows, _numbers(measure.cells).fill_null(0).to_list(), 0.7, color=_COLORS[0])
    axes.bar_label(bars, list(map(measure.text, measure.cells)), padding=3)
    axes.set_yticks(rows, [" ".join(_label(key, key.cells[row]) for key in keys) for row in rows])
    axes.set(xlabel=measure.heading, xticks=[], ylim=(len(rows) - 0.4, -0.6))
    axes.margins(x=0.15)
    axes.spines["bottom"].set_visible(False)


def _heat_map(axes: "Axes", down: ShownColumn, across: ShownColumn, measure: ShownColumn) -> None:
    ys, xs = (key.cells.unique().sort().to_list() for key in (down, across))
    grid = [[float("nan")] * len(xs) for _ in ys]
    values = _numbers(measure.cells).fill_null(float("nan"))
    for y, x, value in zip(down.cells, across.cells, values, strict=True):
        grid[ys.index(y)][xs.index(x)] = value
    axes.figure.set_figheight(1 + 0.24 * len(ys))  # type: ignore[union-attr]
    picture = axes.imshow(grid, cmap="Blues", aspect="auto", interpolation="none")
    axes.figure.colorbar(picture, label=measure.heading)
    axes.set_yticks(range(len(ys)), [_label(down, y) for y in ys])
    labels = [_label(across, x) for x in xs]
    axes.set_xticks(range(len(xs)), labels, rotation=60 * (sum(map(len, labels)) > 60))
    axes.set(xlabel=across.heading, ylabel=down.heading)
