"""Showing whatever `tabthink trace` was asked for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from ...graph.trace.reader import RunReader
from ...graph.trace.trace_types import RowResult
from ..run_state import progress
from .console import out, print_json, say, show, table

_MOST_ROWS = 200


def show_result(
    result: object,
    show_run: Callable[[Any], None],
    show_trace: Callable[..., None] | None,
    *,
    as_json: bool,
    prompts: bool,
    full: bool = False,
) -> None:
    match result:
        case pl.DataFrame() if as_json:
            print_json(result.to_dicts())
        case pl.DataFrame():
            _show_frame(result)
        case {"exported": path, "tables": tables}:
            show(result, lambda _: say(f"Wrote the tables {', '.join(tables)} to {path}."), as_json)
        case RunReader():
            show(result, show_run, as_json)
            if not as_json:
                _show_state(result)
        case RowResult() if show_trace:
            show(result, partial(show_trace, prompts=prompts, full=full), as_json)
        case _ if show_trace:
            show(result, partial(show_trace, prompts=prompts), as_json)


def _show_state(run: RunReader) -> None:
    if (status := run.status) is not None and status.state != "finished":
        state = "In progress." if status.state == "running" else f"{status.state.capitalize()}:"
        say(" ".join(filter(None, [state, status.message, progress(status)])), style="yellow")


def _show_frame(frame: pl.DataFrame) -> None:
    grid = table(frame.columns, frame.head(_MOST_ROWS).iter_rows())
    if not out.is_terminal:  # A pipe has no edge at which to fold a value.
        grid.width = out.measure(grid, options=out.options.update_width(10**6)).maximum
    out.print(grid, crop=False)
    if len(frame) > _MOST_ROWS:
        say(f"The first {_MOST_ROWS} of {len(frame):,} rows. --json prints them all.", style="dim")
