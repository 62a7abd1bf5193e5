"""Showing whatever `tabthink trace` was asked for."""

import polars as pl
from pydantic import BaseModel

from ..graph.trace_types import RowTrace
from .reports import show_run
from .terminal import out, print_json, say, table
from .trace import show_trace

_MOST_ROWS = 200


def show_result(result: object, *, as_json: bool, prompts: bool) -> None:
    match result:
        case pl.DataFrame() if as_json:
            print_json(result.to_dicts())
        case pl.DataFrame():
            _show_frame(result)
        case _ if as_json:
            print_json(result.model_dump() if isinstance(result, BaseModel) else result)
        case RowTrace():
            show_trace(result, prompts=prompts)
        case {"exported": path, "tables": tables}:
            say(f"Wrote the tables {', '.join(tables)} to {path}.")
        case dict():
            show_run(result)


def _show_frame(frame: pl.DataFrame) -> None:
    out.print(table(frame.columns, frame.head(_MOST_ROWS).iter_rows()))
    if len(frame) > _MOST_ROWS:
        say(f"The first {_MOST_ROWS} of {len(frame):,} rows. --json prints them all.", style="dim")
