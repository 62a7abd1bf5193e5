"""What an answer means, in the sentences that both the terminal and the viewer show."""

from collections.abc import Iterator
from math import floor, log10
from typing import Any

from ..store.base.wording import counted, listed
from ..store.text.learning import CONFIDENCE
from ..tools.answers.answer import Answer, OtherQuery
from ..tools.answers.comparison import Side, SideBySide
from ..tools.sql.query import CHANGE_KINDS
from ..tools.sql.result import CellInterval
from .formatting import brief, percentage

_SHOWN_NOTES, _LONGEST_NOTE = 8, 300
_SHOWN_ITEMS, _SHOWN_INTERVALS = 5, 25
MARKS = {"extra": "extra", "missed": "missed", "moved": "out of order", "tied": "tied, not needed"}


def is_tabular(answer: Answer) -> bool:
    """Whether its items are rows of several columns."""
    rows = answer.answer if isinstance(answer.answer, list) else []
    return len(answer.columns) > 1 and bool(rows) and isinstance(rows[0], list)


def as_written(answer: Answer | OtherQuery) -> Any:
    """Its value, with 7.5% for each 0.075 that is a percentage."""
    shares, value = [name in answer.percentages for name in answer.columns], answer.answer
    if not any(shares):
        return value
    if len(shares) == 1 and not isinstance(value, list):
        return percentage(value)
    # A typed request may answer with a count or with names, and not with its result's rows.
    rows = [[item] if shares == [True] else item for item in value] if type(value) is list else []
    if not rows or any(not isinstance(row, list) or len(row) != len(shares) for row in rows):
        return value
    rows = [[percentage(c) if s else c for c, s in zip(row, shares, strict=True)] for row in rows]
    return rows if len(shares) > 1 else [row[0] for row in rows]


def side_as_written(side: Side, answer: Answer | OtherQuery | None) -> Side:
    if answer is None:
        return side
    items = as_written(answer.model_copy(update={"answer": side.items}))
    return side.model_copy(update={"items": items})


def headline(answer: Answer, shown: int = 25) -> str:
    if answer.status == "unanswerable":
        return "cannot say"
    if answer.parts:
        return answer.answer or counted(len(answer.parts), "result")
    if answer.is_estimate and isinstance(estimate := answer.answer, int | float):
        return f"about {estimate if isinstance(estimate, int) else float(f'{estimate:.4g}'):,}"
    if answer.request is None:
        return brief(as_written(answer), shown)
    if answer.request.kind in CHANGE_KINDS:
        verb = "deleted" if answer.request.kind == "deletion" else "updated"
        return f"{counted(answer.matched, 'row')} {verb}"
    tied = answer.request.kind == "superlative" and answer.matched > 1
    return brief(as_written(answer), shown) + " (a tie)" * tied


def status(answer: Answer) -> str:
    """Why an answer has its status."""
    if (second := answer.checker) is not None and second.agrees is not None:
        gives = "the same" if second.agrees else brief(as_written(second), _SHOWN_ITEMS)
        return f"the query that {second.model} wrote gives {gives}."
    detail = {
        "agreed": "the LLM's own answer is the same.",
        "disagreed": f"the LLM's own answer is {brief(answer.llm_answer)}.",
    }
    return detail.get(answer.status) or answer.reason or ""


def differences(comparison: SideBySide) -> str:
    """Of lists. The answer that was checked is the given one."""
    given, expected = comparison.given, comparison.expected
    if max(len(given.items), len(expected.items)) < 2:
        return ""
    found = {"Extra": given.marked("extra"), "Missed": expected.marked("missed")}
    found["Out of order"] = given.marked("moved")
    return " ".join(
        f"{kind}: {brief(items, _SHOWN_ITEMS)}." for kind, items in found.items() if items
    )


def notes_read(answer: Answer) -> str:
    used = counted(len(answer.notes), "note") if answer.notes else "no note"
    return f"Read {answer.notes_file}; the LLM says that it followed {used}."


def table_notes(answer: Answer) -> list[str]:
    """Of the tables that it read, or that its parts did."""
    return list(dict.fromkeys(n for each in (answer, *answer.parts) for n in each.table_notes))


def meanings(answer: Answer) -> Iterator[tuple[str, str]]:
    """How the question was taken, and how else it could be: each line with its label."""
    yield from uncertainty(answer)
    notes = table_notes(answer)
    for at, text in enumerate(notes[:_SHOWN_NOTES]):
        yield "" if at else "File says", text[:_LONGEST_NOTE] + "..." * (len(text) > _LONGEST_NOTE)
    if (more := len(notes) - _SHOWN_NOTES) > 0:
        yield "", f"... and {counted(more, 'more note')}, which tabthink describe shows"
    if answer.notes_file is not None:
        yield "Notes", notes_read(answer)
    for note in answer.notes:
        text, code, _ = " ".join(str(note).split()).partition("```")
        yield "Note", f"line {note.line}: " * bool(note.line) + text + "..." * bool(code)
    yield from (("Assumed", text) for text in answer.assumptions)
    for at, other in enumerate(answer.other_readings, 2):
        gives = brief(as_written(other), _SHOWN_ITEMS)
        yield f"Reading {at}", f"{other.meaning.rstrip('.')}. That gives {gives}."
        yield from (
            ("", f"Warning: {text}") for text in other.warnings if text not in answer.warnings
        )
    if answer.checker is not None and answer.checker.agrees is False:
        yield "Checker", answer.checker.sql or ""
        yield from (("", f"It assumed: {text}") for text in answer.checker.assumptions)
        own = (text for text in answer.checker.warnings if text not in answer.warnings)
        yield from (("", f"Warning: {text}") for text in own)


def uncertainty(answer: Answer) -> Iterator[tuple[str, str]]:
    """What follows from cells that the LLM did not judge: each line with its label."""
    for at, text in enumerate(_intervals(answer)):
        yield "" if at else "Interval", text
    for column in answer.definitions:
        if column.learning is not None:
            yield "Learned", f"{column.name}: {column.learning.account(column.predicted)}"


def _intervals(answer: Answer) -> Iterator[str]:
    if not (intervals := answer.intervals):
        return
    sure = f"with {CONFIDENCE:.0%} confidence, if the LLM judged every text"
    if len(intervals) == len(answer.columns) == 1:
        yield f"{_ends(intervals[0])}, {sure}."
        return
    yield f"Each {sure}:"
    several = len({interval.column for interval in intervals}) > 1
    for each in intervals[:_SHOWN_INTERVALS]:
        names = [
            *map(brief, each.group),
            *[answer.columns[each.column]] * (several or not each.group),
        ]
        yield f"{', '.join(names)}: {_ends(each)}"
    if (more := len(intervals) - _SHOWN_INTERVALS) > 0:
        yield f"... and {more:,} more with --json"


def _ends(interval: CellInterval) -> str:
    """To two digits of its width, or in whole numbers."""
    digits = max(0, 1 - floor(log10(interval.high - interval.low or 1)))
    is_whole = isinstance(interval.low, int) and isinstance(interval.high, int)
    return " to ".join(
        f"{end:z,.{0 if is_whole else digits}f}" for end in (interval.low, interval.high)
    )


def checks(answer: Answer) -> str:
    """What ran, on one line. The warnings say what a failed one found."""
    failed = dict.fromkeys(check.name for check in answer.checks if not check.passed)
    mended = dict.fromkeys(check.name for check in answer.checks if check.mended)
    passed = dict.fromkeys(c.name for c in answer.checks if c.name not in failed | mended)
    parts = (("failed", failed), ("mended", mended), ("passed", passed))
    return "; ".join(
        f"{verdict}: {', '.join(names).replace('_', ' ')}" for verdict, names in parts if names
    )


def warnings(answer: Answer) -> list[str]:
    changed = "This answer is outdated: a later command changed the table. Ask again."
    return [changed] * answer.outdated + answer.warnings


def against_reference(answer: Answer) -> list[str]:
    """The verdict of a reference table, and then what caused a miss."""
    if answer.correct is None:
        return []
    if answer.correct:
        return ["Correct: the reference table gives the same."]
    causes = {
        "Rows missing from the table": list(map(brief, answer.missing_rows)),
        "Rows that the reference lacks": list(map(brief, answer.extra_rows)),
        "Wrong cells": [
            f"{c.column} of {brief(c.name)} is {_held(c.value)}, not {_held(c.expected)}"
            for c in answer.wrong_cells
        ],
    }
    return [
        f"Wrong: the reference table gives {brief(answer.reference_answer)}.",
        *(f"{kind}: {listed(found, len(found), 10)}." for kind, found in causes.items() if found),
    ]


def _held(value: object) -> str:
    return "empty" if value is None else brief(value)
