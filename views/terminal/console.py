"""The terminal: results on stdout, progress and notices on stderr, and users' text kept as text."""

import codecs
import io
import json
import re
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    TaskID,
    TextColumn,
    TimeRemainingColumn,
)
from rich.progress import Progress as Bars
from rich.prompt import Confirm
from rich.table import Table
from rich.text import Text

from ...store.base.events import Event, Listener, Notice
from ..formatting import number

T = TypeVar("T")

# Markup is off, so that no cell can be read as a style; styled output is built from Text.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

_drawn: list[Bars] = []
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_STAND_INS = str.maketrans("█✓✗→≠…’–×²", "#+x>!.'-x2")


def tolerate_any_encoding() -> None:
    """Where the output's encoding lacks a character, as Windows-1252 does, write it in ASCII."""

    def in_ascii(error: UnicodeError) -> tuple[bytes, int]:
        assert isinstance(error, UnicodeEncodeError)
        text = error.object[error.start : error.end].translate(_STAND_INS)
        return text.encode("ascii", "backslashreplace"), error.end

    codecs.register_error("tabthink.in_ascii", in_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="tabthink.in_ascii")


def plain(value: object, style: str = "") -> Text:
    """A value as inert text: control characters, which start escape sequences, are spelled out."""
    text = "" if value is None else number(value)
    return Text(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], text), style=style)


def say(*parts: object, style: str = "") -> None:
    """Print a line of a result. It is not wrapped, so a path or command in it can be copied."""
    line = Text.assemble(*(part if isinstance(part, Text) else plain(part) for part in parts))
    out.print(line, style=style, soft_wrap=True)


def table(
    headers: Sequence[object], rows: Iterable[Sequence[object]], title: str | None = None
) -> Table:
    """A table of inert cells. Columns of numbers are right-aligned; a Text cell keeps its style."""
    rows = list(rows)
    grid = Table(
        title=plain(title, "bold") if title else None,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        min_width=len(title) if title else None,
    )
    for index, header in enumerate(headers):
        numeric = any(isinstance(row[index], Real) for row in rows)
        grid.add_column(plain(header), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    return grid


def print_json(value: object) -> None:
    """Print strict JSON: NaN and the infinities become null."""
    strict = json.loads(json.dumps(value, default=str), parse_constant=lambda _: None)
    sys.stdout.write(json.dumps(strict, indent=2) + "\n")


def show(result: T, view: Callable[[T], None], as_json: bool) -> None:
    """Print a command's result: as JSON, by its `to_json` if it has one, or for a person."""
    if as_json:
        print_json(result.to_json() if hasattr(result, "to_json") else result)
    else:
        view(result)


def show_notice(notice: Notice) -> None:
    label = ("Warning: ", "yellow") if notice.level == "warning" else ("Note: ", "dim")
    err.print(Text.assemble(label, plain(notice.text)), soft_wrap=True)


def show_error(message: str, label: str = "Error") -> None:
    err.print(Text.assemble((f"{label}: ", "bold red"), plain(message)), soft_wrap=True)


@contextmanager
def reporting() -> Iterator[Listener]:
    """Yield a listener that prints each notice once and, on a terminal, draws progress bars."""
    bars = Bars(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        console=err,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=not err.is_terminal,
    )
    tasks: dict[str, TaskID] = {}
    shown: set[Notice] = set()

    def listen(event: Event) -> None:
        if isinstance(event, Notice):
            if event not in shown:
                shown.add(event)
                show_notice(event)
            return
        detail = plain(event.detail).plain
        if event.task not in tasks:
            tasks[event.task] = bars.add_task(plain(event.task).plain, total=None, detail=detail)
        bars.update(tasks[event.task], completed=event.done, total=event.total, detail=detail)

    _drawn.append(bars)
    try:
        with bars:
            yield listen
    finally:
        _drawn.remove(bars)


def confirm(text: str) -> bool:
    """Ask the person at the terminal whether to go on, with the progress bars out of the way."""
    # An event loop's handler would only cancel a task, and leave the prompt waiting.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    for bars in _drawn:
        bars.stop()
    try:
        err.print(plain(text), soft_wrap=True)
        return Confirm.ask(plain("Go on?"), console=err, default=False)
    except EOFError:
        return False
    finally:
        signal.signal(signal.SIGINT, handler)
        for bars in _drawn:
            bars.start()
