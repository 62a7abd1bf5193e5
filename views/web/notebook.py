"""HTML for a notebook's cell. It has no script, so it also shows in a saved or untrusted one."""

from typing import Any

from markupsafe import Markup

from ...evaluation.leaderboard.leaderboard import Leaderboard
from ...graph.trace.trace_types import RowTrace
from .rendering import render, styles, without_shared_cells


def trace_html(trace: RowTrace) -> str:
    return str(without_shared_cells(_cell("trace.html", {"trace": trace})))


def leaderboard_html(board: Leaderboard) -> str:
    return _cell("leaderboard.html", {"board": board})


def _cell(part: str, context: dict[str, Any]) -> str:
    return str(render("notebook.html", {"part": part, "css": Markup(styles()), **context}))
