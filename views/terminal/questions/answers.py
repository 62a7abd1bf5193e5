"""Answers in the terminal: the answer first, then all that is needed to check it."""

from collections.abc import Sequence
from decimal import Decimal

from ....store.base.wording import counted
from ....tools.answers.answer import Answer
from ....tools.sql.query import CHANGE_KINDS
from ...explanations import (
    against_reference,
    checks,
    differences,
    headline,
    is_tabular,
    meanings,
    status,
    uncertainty,
    warnings,
)
from ...formatting import brief, percentage
from ..console import out, plain, print_json, say, table
from ..usage import show_usage
from .tables import cell, show_passages, show_rows

_STYLES = {"agreed": "green", "disagreed": "yellow", "sql_only": "", "unanswerable": "red"}
_SHOWN_ROWS, _SHOWN_PASSAGES = 25, 12


def show_answers(answers: Sequence[Answer], *, single: bool, as_json: bool) -> None:
    """The result of `ask`."""
    if as_json:
        print_json(answers[0].to_json() if single else [answer.to_json() for answer in answers])
        return
    last = answers[-1]
    say(last.reading, style="dim")
    for answer in answers:
        say()
        show_answer(answer, in_full=single)
    say()
    if last.out is not None:
        say(f"Wrote {last.out}.")
    else:
        show_change_unsaved(answers, single=single)
    show_run(last)


def show_change_unsaved(answers: Sequence[Answer], *, single: bool) -> None:
    if any(a.sql and a.request and a.request.kind in CHANGE_KINDS for a in answers):
        how = "Add" if single else "Ask it alone, with"
        say(f"No file was changed. {how} --out FILE to write the new table.", style="yellow")


def show_run(last: Answer) -> None:
    if last.usage is not None:
        show_usage(last.usage)
    if last.run is not None:
        say(f"Each step: tabthink trace {last.run} --row {last.number}", style="dim")


def show_answer(answer: Answer, *, in_full: bool = True) -> None:
    tabular = is_tabular(answer)
    if answer.question.strip().rstrip(";") != answer.sql:
        _line("Question", answer.question)
    said = counted(len(answer.answer), "row") if tabular else headline(answer)
    _line("Answer", said + ("" if answer.complete else " (incomplete)"), "bold")
    if tabular:
        _show_result(answer)
    for part in answer.parts:
        _show_part(part, in_full=in_full)
    _line("Status", f"{answer.status}: {status(answer)}", _STYLES[answer.status])
    if answer.comparison:
        _line("", differences(answer.comparison), "yellow")
    if answer.status == "unanswerable" and answer.llm_answer is not None:
        _line("LLM says", f"{brief(answer.llm_answer)} (unverified)", "yellow")
    for at, text in enumerate(against_reference(answer)):
        _line("" if at else "Reference", text, "green" if answer.correct else "red")
    for label, text in meanings(answer):
        _line(label, text, "yellow" if label.startswith("Reading") else "")
    _line("Request", answer.words)
    for definition in answer.definitions:
        _line("Column", str(definition))
    _line("Rests on", answer.basis)
    if in_full:
        _line("SQL", answer.sql)
    _line("Checks", checks(answer), "" if all(c.passed for c in answer.checks) else "yellow")
    for warning in warnings(answer):
        _line("Warning", warning, "yellow")
    if in_full and answer.rows:
        say()
        first = [next(iter(answer.rows[0])), *answer.used]
        show_rows(answer.row_numbers, answer.rows, answer.matched, first)
    if in_full and answer.passages:
        say()
        show_passages(answer.passages[:_SHOWN_PASSAGES])
        if (more := len(answer.passages) - _SHOWN_PASSAGES) > 0:
            say(f"... and {more:,} more with --json", style="dim")


def _show_result(answer: Answer) -> None:
    frame = answer.frame
    rows = answer.answer[:_SHOWN_ROWS] if frame is None else frame.head(_SHOWN_ROWS).rows()
    shares = [name in answer.percentages for name in answer.columns]
    out.print(table(answer.columns, [list(map(_aligned, row, shares)) for row in rows]))
    if (more := len(answer.answer) - _SHOWN_ROWS) > 0:
        say(f"... and {more:,} more with --json or --out", style="dim")


def _aligned(value: object, is_share: bool) -> object:
    """A fraction keeps every digit, and stands to the right as whole numbers do."""
    if not isinstance(value, float | Decimal) and not (is_share and value is not None):
        return cell(value)
    text = plain(cell(percentage(value) if is_share else value))
    text.justify = "right"
    return text


def _show_part(part: Answer, *, in_full: bool) -> None:
    say()
    say(part.question, style="bold")
    if is_tabular(part):
        _show_result(part)
    else:
        _line(part.columns[0] if part.columns else "", f" {headline(part)}")
    for label, text in uncertainty(part):
        _line(label, text)
    _line("SQL", part.sql if in_full else None)
    for warning in warnings(part):
        _line("Warning", warning, "yellow")


def show_questions(answers: Sequence[Answer]) -> None:
    """The summary of a run of `ask`."""
    rows = [
        [
            a.number,
            cell(a.question),
            cell(headline(a, 3)),
            plain(a.status + ", outdated" * a.outdated, _STYLES[a.status]),
            "yes" if a.complete else "no",
        ]
        for a in answers
    ]
    out.print(table(["row", "question", "answer", "status", "complete"], rows))


def _line(label: str, text: str | None, style: str = "") -> None:
    if text:
        say(plain(f"{label:<10}", "dim"), plain(text, style))
