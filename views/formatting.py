"""Values as both the terminal and the viewer write them."""

import math
from collections.abc import Mapping
from datetime import datetime, time
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from ..store.base.wording import listed

if TYPE_CHECKING:
    from ..tools.answers.answer import Passage

BLANK = "–"
_EXCERPT_CHARACTERS, _EXCERPT_LINES = 240, 3


def value(item: object) -> str:
    """A cell or an answer, with every digit."""
    if item is None or (isinstance(item, float) and math.isnan(item)):
        return BLANK
    # Not at the top, or `--help` would wait for the libraries behind it.
    from ..tools.sql.literals import spelled

    midnight = isinstance(item, datetime) and item.time() == time()
    return str(item)[:10] if midnight else spelled(item)


def percentage(fraction: Any) -> str | None:
    """A fraction as its file would write it, with every digit."""
    return None if fraction is None else f"{float(fraction) * 100:z.14g}%"


def brief(answer: Any, shown: int = 25) -> str:
    """An answer on one line."""
    if isinstance(answer, dict):
        answer = [list(pair) for pair in answer.items()]
    if not isinstance(answer, list):
        return "no value" if answer is None else value(answer)
    items = (f"({brief(x)})" if isinstance(x, list | dict) else brief(x) for x in answer)
    return listed(items, len(answer), shown) or "nothing found"


def number(item: object, error: float | None = None) -> str:
    """A label, or a measurement to four or five digits: more, if it takes more to show `error`."""
    if not isinstance(item, Real) or isinstance(item, Integral):
        return BLANK if item is None else str(item)
    size = abs(float(item))
    if math.isnan(size):
        return BLANK
    if error and 0 < error < size / 1000 < math.inf:
        return f"{item:.{max(0, 2 - math.floor(math.log10(error)))}f}"
    if 1e-3 <= size < 10 or size == 0:
        return f"{item:z.4f}"
    return f"{item:.0f}" if 99_999 < size < 1e15 else f"{item:.5g}"


def amount(size: float, sign: str = "") -> str:
    """To three digits, but a large one is written out."""
    return f"{size:{sign},.0f}" if 999 < abs(size) < 1e15 else f"{size:{sign}.3g}"


def signed(difference: float, score: float) -> str:
    """To as many places as the score is shown with."""
    shown = number(score)
    if "e" in shown:
        return f"{difference + 0.0:+.2e}"
    return f"{difference:+z.{len(shown.partition('.')[2])}f}"


def percent(share: float | None, places: int = 0) -> str:
    """Rounding never turns something into 0%, nor less than everything into 100%."""
    if share is None or math.isnan(share):
        return BLANK
    least = 10.0 ** -(places + 2)
    if 1e-12 < share < least / 2:
        return f"<{least:.{places}%}"
    if 1 - least / 2 <= share < 1 - 1e-12:
        return f">{1 - least:.{places}%}"
    return f"{share:.{places}%}"


def exact_percent(share: float) -> str:
    """Of a share that the user chose, such as an interval's level."""
    return f"{100 * share:.12g}%"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return BLANK
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def words(name: str) -> str:
    """A stored name, such as a step's, a cause's or a metric's."""
    return "F1" if name == "f1" else name.replace("_", " ")


def scores(values: Mapping[Any, float]) -> str:
    """Of one answer to a suite's question."""
    return ", ".join(f"{words(name)} {score:.2f}" for name, score in values.items())


def interval(low: float | None, high: float | None) -> str:
    """Of a suite's score."""
    return "no interval" if low is None or high is None else f"{low:.2f} to {high:.2f}"


def passage_parts(cell: "Passage") -> tuple[str, str, str]:
    """A cell's passage, cut around the words that support it."""
    text, first = cell.passage or "", cell.passage_start or 0
    if cell.start is None or cell.end is None:
        return "", "", text
    start, end = cell.start - first, cell.end - first
    return text[:start], text[start:end], text[end:]


def excerpt(text: str, from_end: bool = False) -> str:
    """The first or last few lines of a text, with an ellipsis for the rest."""
    step = -1 if from_end else 1
    kept = "\n".join(text[::step][:_EXCERPT_CHARACTERS].split("\n")[:_EXCERPT_LINES])
    return text if len(kept) >= len(text.strip()) else f"{kept.rstrip()} …"[::step]


def class_line(
    label: str, rows: str, threshold: str | None, share: float, **scores: float | None
) -> str:
    """How well one class is found, from its `precision`, `recall`, `f1` and `pr_auc`."""
    titles = {"recall": "recall", "precision": "precision", "f1": "F1", "pr_auc": "PR AUC"}
    known = {name: x for name, x in scores.items() if x is not None and math.isfinite(x)}
    figures = ", ".join(
        f"{title} {known[name]:.3g}" for name, title in titles.items() if name in known
    )
    under = f", under the threshold {threshold}" if threshold else ""
    never = "" if "precision" in known else " It is never predicted."
    return f"The class {label} is {percent(share, 1)} of {rows}: {figures}{under}.{never}"
