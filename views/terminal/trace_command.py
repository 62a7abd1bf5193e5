"""Showing whatever `tabthink trace` was asked for."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from ...graph.trace.trace_types import RowTrace
from .console import out, print_json, say, show, table
from .reports import show_run
from .trace import show_trace

_MOST_ROWS = 200


def show_result(result: object, *, as_json: bool, prompts: bool) -> None:
    match result:
        case pl.DataFrame() if as_json:
            print_json(result.to_dicts())
        case pl.DataFrame():
            _show_frame(result)
        case RowTrace() if as_json:
            print_json(result.model_dump())
        case RowTrace():
            show_trace(result, prompts=prompts)
        case {"exported": path, "tables": tables} if not as_json:
            say(f"Wrote the tables {', '.join(tables)} to {path}.")
        case dict():
            show(result, _show_audit if result.get("kind") == "audit" else show_run, as_json)
        case _:
            show(result, lambda found: _show_questions(found, prompts), as_json)


def _show_frame(frame: pl.DataFrame) -> None:
    grid = table(frame.columns, frame.head(_MOST_ROWS).iter_rows())
    if not out.is_terminal:  # A pipe has no edge at which to fold a value.
        grid.width = out.measure(grid, options=out.options.update_width(10**6)).maximum
    out.print(grid, crop=False)
    if len(frame) > _MOST_ROWS:
        say(f"The first {_MOST_ROWS} of {len(frame):,} rows. --json prints them all.", style="dim")


def _show_audit(summary: Mapping[str, Any]) -> None:
    outcome = "It has not finished; the same command resumes it."
    if summary["report"] is not None:
        outcome = "The LLM fixed {fixed} rows and broke {broken}: {verdict}.".format_map(
            summary["report"]
        )
    say(f"{summary['run']}: an audit. {outcome}")
    say("Its rows are in --sql 'from results', and their prompts in --sql 'from calls'.")


def _show_questions(result: object, prompts: bool) -> None:
    from ...evaluation.suites.query_runs import QueryRun, QueryTrace
    from .questions.trace import show_query_run, show_query_trace

    if isinstance(result, QueryTrace):
        show_query_trace(result, prompts=prompts)
    elif isinstance(result, QueryRun):
        show_query_run(result)
