"""Progress and notices, which travel upward to whoever shows them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Progress:
    """How far a task has come. Events with the same `task` update one bar."""

    task: str
    done: int
    total: int | None = None
    detail: str = ""


@dataclass(frozen=True)
class Notice:
    """A sentence for the user: a note says what was done, a warning what may be wrong."""

    text: str
    level: Literal["note", "warning"] = "note"
    file: str | None = None
    line: int | None = None
    column: str | None = None
    lines: tuple[int, ...] = ()
    """If it bears on some rows only, their lines. An answer that rests on others is not warned."""
    cause: str = ""
    """Of the warnings that share one, an answer gives the first, and names the others' columns."""


class InputWarning(UserWarning):
    """A warning as Python callers get it, with the `file`, `line` and `column` of its notice."""

    file: str | None = None
    line: int | None = None
    column: str | None = None


class DriftWarning(InputWarning):
    """New rows differ from the training rows. `drift` has each such column's stability index.

    Example:
        >>> warnings.simplefilter("error", DriftWarning)  # As --fail-on-drift does.
    """

    def __init__(self, drift: dict[str, float]) -> None:
        super().__init__(drift)
        self.drift, self.column = drift, next(iter(drift))

    def __str__(self) -> str:
        named = ", ".join(f"{name!r} ({index:.2f})" for name, index in self.drift.items())
        return f"X has drifted from the training data (stability index): {named}."


Event = Progress | Notice
Listener = Callable[[Event], None]


def warn_of_drift(drift: dict[str, float]) -> None:
    if drift:
        warnings.warn(DriftWarning(drift), stacklevel=3)


def warn(event: Event) -> None:
    """The listener of the Python interface: warnings become Python's, the rest is dropped."""
    if isinstance(event, Notice) and event.level == "warning":
        warning = InputWarning(event.text)
        warning.file, warning.line, warning.column = event.file, event.line, event.column
        warnings.warn(warning, stacklevel=3)
