"""The templates, which escape every value, and the two assets that go with them."""

import json
import math
import re
from functools import cache
from importlib.resources import files
from inspect import getmembers, isfunction
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from ...agents.reasoners.shared_cells import CLOSING, OPENING
from ...evaluation.leaderboard.leaderboard import Leaderboard
from ...store.base.wording import counted
from ...store.runs.journal import dollars
from ...tools.metrics import METRICS
from .. import audit_findings, explanations, formatting, row_explanations, run_state
from .row_picture import draw, tone
from .sites.differences import shown_items

_SHEETS = ("base.css", "lists.css", "steps.css", "questions.css")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= dict(getmembers(formatting, isfunction))
    environment.filters |= {"count": "{:,}".format, "counted": counted}
    environment.filters |= {"dollars": dollars, "json": _json}
    environment.globals |= {"zip": zip, "metrics": METRICS, "reach_of": _reach}
    environment.globals |= {"draw": draw, "tone": tone, "shown_items": shown_items}
    environment.filters |= {"failure": run_state.failure, "progress": run_state.progress}
    environment.globals |= {"explain": explanations, "findings": audit_findings}
    environment.globals |= {"explain_row": row_explanations, "interval": formatting.interval}
    return environment


def _reach(board: Leaderboard) -> float:
    """How far the furthest interval lies from 0, which scales the drawing of them all."""
    ends = (end for e in board.entries for end in (e.difference, *e.difference_interval))
    return max((abs(end) for end in ends if math.isfinite(end)), default=0.0) or 1.0


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, default=str)


def render(template: str, context: dict[str, Any]) -> Markup:
    html = _environment().get_template(template).render(context)
    # A lone surrogate, which a broken reply can hold, cannot be sent or saved.
    return Markup(html.encode(errors="backslashreplace").decode())


@cache
def styles() -> str:
    return "\n".join(map(asset, _SHEETS))


@cache
def script(exported: bool) -> str:
    return "\n".join(map(asset, ("keys.js", "exported.js" if exported else "served.js")))


def asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def without_shared_cells(page: str) -> Markup:
    """A page whose prompts lack the block of cells that the user shared with the LLM."""
    block = f"(?s){escape(OPENING)}\n.*?\n{escape(CLOSING)}"
    return Markup(re.sub(block, "[The shared cells are left out of this page.]", str(page)))
