"""Showing whatever `tabthink trace` was asked for."""

from functools import partial

import polars as pl

from ...graph.trace.kinds import part_for
from ...graph.trace.reader import RunReader
from ...graph.trace.trace_types import RowTrace
from ...store.runs.run_folder import RunFolder
from .console import out, print_json, say, show, table

_MOST_ROWS = 200


def show_result(
    run: RunFolder, result: object, *, as_json: bool, prompts: bool, full: bool = False
) -> None:
    match result:
        case pl.DataFrame() if as_json:
            print_json(result.to_dicts())
        case pl.DataFrame():
            _show_frame(result)
        case {"exported": path, "tables": tables}:
            show(result, lambda _: say(f"Wrote the tables {', '.join(tables)} to {path}."), as_json)
        case RunReader():
            show(result, part_for(run, "summary"), as_json)
            if result.status and result.status.message and not as_json:
                say(f"{result.status.state.capitalize()}: {result.status.message}", style="yellow")
        case RowTrace():
            show(result, partial(part_for(run, "trace"), prompts=prompts, full=full), as_json)
        case _:
            show(result, partial(part_for(run, "trace"), prompts=prompts), as_json)


def _show_frame(frame: pl.DataFrame) -> None:
    grid = table(frame.columns, frame.head(_MOST_ROWS).iter_rows())
    if not out.is_terminal:  # A pipe has no edge at which to fold a value.
        grid.width = out.measure(grid, options=out.options.update_width(10**6)).maximum
    out.print(grid, crop=False)
    if len(frame) > _MOST_ROWS:
        say(f"The first {_MOST_ROWS} of {len(frame):,} rows. --json prints them all.", style="dim")
