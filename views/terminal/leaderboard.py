"""A leaderboard in the terminal: the ranks first, then the other scores."""

import math
import shlex

from rich.text import Text

from ...evaluation.leaderboard.diagnostics import Diagnostics
from ...evaluation.leaderboard.leaderboard import Entry, Leaderboard
from ...evaluation.leaderboard.methods import AGAINST, STEP_ONE, TABTHINK, WITH_LLM
from ...evaluation.leaderboard.suggested_threshold import SuggestedThreshold
from ...store.base.wording import counted
from ..formatting import class_line, number, percent, signed
from .console import out, plain, say, table
from .shipping import show_drift
from .usage import show_fallbacks, show_usage

_MOST_CLASSES, _MOST_GROUPS = 20, 30
_LONGEST_UNFOLDED = 20
_SHORT_TITLES = {"balanced_accuracy": "balanced acc.", "r2": "R²"}


def show_leaderboard(board: Leaderboard) -> None:
    ranked = [entry for entry in board.entries if entry.rank is not None]
    _show_ranks(board, ranked)
    say()
    others = [name for name in ranked[0].metrics if name != board.metric]
    if math.isnan(ranked[0].metrics.get("rmsle", 0)):
        others = [name for name in others if name != "rmsle"]
    titles = [_SHORT_TITLES.get(name) or board.title(name) for name in (*others, board.metric)]
    headers = ["method", *titles[:-1], f"{titles[-1]}, hard"]
    rows = [
        [_name(entry), *(entry.metrics[name] for name in others), entry.hard_metrics[board.metric]]
        for entry in ranked
    ]
    grid = table(headers, rows)
    # The headings fold first, unless a name would leave the scores no room.
    grid.columns[0].no_wrap = all(len(entry.name) <= _LONGEST_UNFOLDED for entry in ranked)
    out.print(grid)
    say(f"Hard rows: {board.hard_rows:,} ({percent(board.hard_share, 1)}).")
    if board.diagnostics is not None:
        _show_diagnostics(board, board.diagnostics)
    if board.groups:
        _show_groups(board)
    say()
    show_drift(board.drift)
    if board.suggested_threshold is not None:
        _show_threshold(board.suggested_threshold)
    if board.against is not None:
        _show_other_model(board)
    alone = board.entry(STEP_ONE)
    low, high = alone.difference_interval
    say(f"Steps 2 to 4 change {_change(board, -alone.difference, (-high, -low))}.")
    if board.llm is not None:
        _show_llm(board)
    if board.run is not None:
        say("Run: ", board.run)


def _show_ranks(board: Leaderboard, ranked: list[Entry]) -> None:
    title, rows = board.title(), counted(board.rows, "row")
    where = f"{rows} of the training data, cross-fitted" if board.cross_fitted else rows
    order = "higher" if board.higher_is_better else "lower"
    moved = f", with the threshold {board.threshold}" if board.threshold else ""
    moved += f", weighted by {board.weight}" if board.weight else ""
    say(f"{board.target}: {title} ({order} is better) on {where}{moved}", style="bold")
    if (found := board.diagnostics) is not None and found.positive is not None:
        _show_positive(board, found, found.positive)
    lines = [
        [
            entry.rank,
            _name(entry),
            entry.score,
            " to ".join(map(number, entry.interval)) if math.isfinite(entry.score) else "",
            _difference(entry),
        ]
        for entry in ranked
    ]
    headers = ["#", "method", "score", "95% interval", "difference from tabthink (95%)"]
    out.print(table(headers, lines))
    if math.isnan(ranked[0].score):
        say(f"{title} is undefined here: the rows have only one class.")
    elif any(_is_clear(entry.difference_interval) for entry in ranked):
        say("* The paired interval leaves out 0.", style="dim")
    else:
        say("Luck could explain every difference from tabthink.", style="dim")


def _show_positive(board: Leaderboard, found: Diagnostics, label: str) -> None:
    share = next(each.rows for each in found.classes if each.label == label) / board.rows
    scores = {"precision": found.precision, "recall": found.recall}
    # F1 and PR AUC follow the weights, so they would not fit a precision and recall that do not.
    if label == board.metric_class and not board.weight:
        own = board.entry(WITH_LLM if board.llm else TABTHINK).metrics
        scores |= {"f1": own["f1"], "pr_auc": own["pr_auc"]}
    say(class_line(label, f"the rows{_unweighted(board)}", None, share, **scores))


def _unweighted(board: Leaderboard) -> str:
    return ", unweighted" * bool(board.weight)


def _show_diagnostics(board: Leaderboard, found: Diagnostics) -> None:
    method, how = WITH_LLM if board.llm else TABTHINK, _unweighted(board)
    classes = sorted(found.classes, key=lambda each: -each.rows)[:_MOST_CLASSES]
    rows = [
        (each.label, each.rows, each.precision, each.recall, each.top_decile_lift)
        for each in found.classes
        if each in classes
    ]
    headers = ["class", "rows", "precision", "recall", "top-decile lift"]
    say()
    out.print(table(headers, rows, f"{method}, by class{how}"))
    if len(found.classes) > len(classes):
        say(f"These are the {len(classes)} largest classes; --json has them all.", style="dim")
    bins = [
        (f"{each.low:.1f} to {each.high:.1f}", each.rows, each.predicted, each.observed)
        for each in found.calibration
    ]
    subject = "the top class" if found.positive is None else found.positive
    title = f"Calibration for {subject}{how}: mean error {number(found.calibration_error)}"
    say()
    out.print(table(["probability", "rows", "predicted", "observed"], bins, title))


def _show_groups(board: Leaderboard) -> None:
    headers = [board.by, "rows", board.title(), "95% interval"]
    more: dict[str, str] = {}
    if board.diagnostics is None:
        more = {"mean label": "observed", "mean prediction": "predicted"}
    elif (positive := board.diagnostics.positive) is not None:
        more = {f"share {positive}": "observed", "predicted": "predicted"}
        more |= {"precision": "precision", "recall": "recall"}
    largest, lines = sorted(board.groups, key=lambda group: -group.rows)[:_MOST_GROUPS], []
    for group in (group for group in board.groups if group in largest):
        bounds = (
            " to ".join(map(number, group.interval)) if math.isfinite(group.interval[0]) else ""
        )
        line = [group.value, group.rows, group.score, bounds]
        line += [getattr(group, name) for name in more.values()]
        if board.against is not None:
            mark = " *" * _is_clear(group.difference_interval)
            known = math.isfinite(group.difference)
            line.append(signed(group.difference, group.score) + mark if known else "")
        lines.append(line)
    headers += [*more, *(["less the other's"] if board.against else [])]
    say()
    out.print(table(headers, lines, f"{WITH_LLM if board.llm else TABTHINK}, by {board.by}"))
    if len(board.groups) > len(largest):
        say(f"These are the {len(largest)} largest groups; --json has them all.", style="dim")


def _show_threshold(found: SuggestedThreshold) -> None:
    aim = f"the best F1 of {found.positive} ({number(found.f1)})"
    if found.costs is not None:
        alarm, miss = found.costs
        aim = (
            f"the least cost ({number(found.cost)} a row, at {alarm:.15g} for a false "
            f"{found.positive} and {miss:.15g} for a missed one)"
        )
    option = shlex.quote(f"{found.positive}={found.threshold}")
    figures = f"precision {number(found.precision)} and recall {number(found.recall)}"
    how = f", with {figures}" if found.recall else f", by never predicting {found.positive}"
    say(f"On these rows, --threshold {option} gives {aim}{how}.")


def _show_other_model(board: Leaderboard) -> None:
    other = board.entry(AGAINST)
    low, high = other.difference_interval
    verdict = "Luck could explain that."
    if _is_clear(other.difference_interval):
        verdict = f"It is {'better' if (low < 0) == board.higher_is_better else 'worse'}."
    how = "comes closer" if board.task == "regression" else "alone is right"
    say(
        f"Against {board.against}, this model changes "
        f"{_change(board, -other.difference, (-high, -low))}. {verdict} It {how} on "
        f"{counted(other.broken, 'row')}, and the other on {other.fixed:,}."
    )


def _show_llm(board: Leaderboard) -> None:
    entry = board.entry(WITH_LLM)
    closer = " (it comes closer)" if board.task == "regression" else ""
    say(
        f"{board.llm} fixed {counted(entry.fixed, 'row')}{closer} and broke {entry.broken:,}. "
        f"It changes {_change(board, entry.difference, entry.difference_interval)}."
    )
    show_fallbacks(board.fallbacks)
    if board.usage is not None:
        show_usage(board.usage)


def _name(entry: Entry) -> Text:
    return plain(entry.name, "bold" if entry.kind == "tabthink" else "")


def _difference(entry: Entry) -> str:
    if entry.name == TABTHINK or math.isnan(entry.difference):
        return ""
    low, high = (signed(value, entry.score) for value in entry.difference_interval)
    mark = " *" if _is_clear(entry.difference_interval) else ""
    return f"{signed(entry.difference, entry.score)} ({low} to {high}){mark}"


def _change(board: Leaderboard, difference: float, interval: tuple[float, float]) -> str:
    title, score = board.title(), board.scores[TABTHINK]
    if math.isnan(difference):
        return f"{title} by an unknown amount"
    low, high = (signed(value, score) for value in interval)
    return f"{title} by {signed(difference, score)} (95% interval {low} to {high})"


def _is_clear(interval: tuple[float, float]) -> bool:
    return interval[0] > 0 or interval[1] < 0
