"""Answers in the terminal: the answer first, then all that is needed to check it."""

import json
from collections.abc import Sequence

from ....tools.answers.answer import Answer
from ....tools.sql.execution import CHANGE_KINDS
from ....tools.sql.query import comparisons
from ...explanations import headline, status
from ..console import out, plain, print_json, say, table
from ..usage import show_usage
from .tables import cell, show_passages, show_rows

_STYLES = {"agreed": "green", "disagreed": "yellow", "sql_only": "", "unanswerable": "red"}
_SHOWN_PASSAGES = 12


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
    changes = [a for a in answers if a.sql and a.request and a.request.kind in CHANGE_KINDS]
    if last.out is not None:
        say(f"Wrote {last.out}.")
    elif changes:
        how = "Add" if single else "Ask it alone, with"
        say(f"No file was changed. {how} --out FILE to write the new table.", style="yellow")
    if last.usage is not None:
        show_usage(last.usage)
    say(f"Each step: tabthink trace {last.run} --row {last.number}", style="dim")


def show_answer(answer: Answer, *, in_full: bool = True) -> None:
    _line("Question", answer.question)
    _line("Answer", headline(answer) + ("" if answer.complete else " (incomplete)"), "bold")
    _line("Status", f"{answer.status}: {status(answer)}", _STYLES[answer.status])
    _line("Request", answer.words)
    _line("Rests on", answer.basis)
    if in_full:
        _line("SQL", answer.sql)
        bound = (json.dumps(value, ensure_ascii=False) for value in answer.parameters)
        _line("", ", ".join(f"${number} = {value}" for number, value in enumerate(bound, 1)))
    for warning in answer.warnings:
        _line("Warning", warning, "yellow")
    if in_full and answer.rows and answer.request is not None:
        request = answer.request
        used = [test.column for test in comparisons(request.where)] + list(request.columns)
        say()
        first = [next(iter(answer.rows[0])), request.column or "", request.by or "", *used]
        show_rows(answer.row_numbers, answer.rows, answer.matched, first)
    if in_full and answer.passages:
        say()
        show_passages(answer.passages[:_SHOWN_PASSAGES])
        if (more := len(answer.passages) - _SHOWN_PASSAGES) > 0:
            say(f"... and {more:,} more with --json", style="dim")


def show_questions(answers: Sequence[Answer]) -> None:
    """The summary of a run of `ask`."""
    rows = [
        [
            a.number,
            cell(a.question),
            cell(headline(a, 3)),
            plain(a.status, _STYLES[a.status]),
            "yes" if a.complete else "no",
        ]
        for a in answers
    ]
    out.print(table(["row", "question", "answer", "status", "complete"], rows))


def _line(label: str, text: str | None, style: str = "") -> None:
    if text:
        say(plain(f"{label:<10}", "dim"), plain(text, style))
