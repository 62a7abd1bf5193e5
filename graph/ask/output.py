"""What `ask --out` writes: one result, a table of answers, or the table with its added columns."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice
from ...store.tables.beside import folder_beside
from ...store.tables.workbook_output import SheetPart, number_format
from ...store.text.built_table import (
    BuiltTable,
    check_table_and_folder,
    write_plain_table,
)
from ...tools.answers.answer import Answer
from ...tools.answers.changed_table import as_sheet, changed_built, changed_frame
from ...tools.answers.table_set import TableSet
from ...tools.sql.query import CHANGE_KINDS


def write_result(
    out: Path, answer: Answer, tables: TableSet, escape: bool, listener: Listener
) -> None:
    request, frame = answer.request, answer.frame
    if frame is None:
        cause = "has several results, which `report` writes" if answer.parts else "has no answer"
        listener(Notice(f"The question {cause}, so {out} was not written.", "warning"))
        return
    answer.out, suffix = out, out.suffix.lower()
    sheet = SheetPart(
        formats={name: number_format(frame[name], "%") for name in answer.percentages}
    )
    if request is not None and request.kind in CHANGE_KINDS:
        result = tables.run_request(request, answer.table)
        queried = tables.owner(result.columns[0].table)[1]
        if queried.built is not None:
            changed = changed_built(queried.built, queried.table, request, result)
            changed.save(out, escape=escape, listener=listener)
            return
        if queried.gaps:
            listener(Notice(f"{out} will not record that its source is incomplete.", "warning"))
        untyped = queried.written is not None and set(queried.written.dtypes) == {pl.String}
        if queried.written is not None and not (untyped and suffix == ".parquet"):
            frame = changed_frame(queried.written, queried.table, request, result, queried.spanned)
        if suffix == ".xlsx":
            sheet = replace(as_sheet(frame, result.frame, queried.table), above=queried.table_notes)
            frame = frame if sheet.frame is None else sheet.frame
        lost = {
            "notes, which an .xlsx file would keep": queried.table_notes and not sheet.above,
            "totals": queried.totals,
        }
        if left_out := " or its ".join(what for what in reversed(lost) if lost[what]):
            listener(Notice(f"{out} has the table's rows, but not its {left_out}.", "warning"))
    write_plain_table(
        out, frame, answer.shown_columns(), escape=escape, listener=listener, sheet=sheet
    )


def write_wider(
    table: BuiltTable, out: Path, inputs: list[object], escape: bool, listener: Listener
) -> None:
    """A result may be one number, so the added columns are kept in a table of their own."""
    path = out.with_suffix(f".table{out.suffix}")
    try:
        if path.exists() and not folder_beside(path).is_dir():
            raise InputError(f"{path} exists and was not written by tabthink.")
        check_table_and_folder(path, inputs)
    except InputError as error:
        listener(Notice(f"Only the run keeps the added columns. {error}", "warning", str(path)))
    else:
        table.save(path, escape=escape, listener=listener)
        listener(Notice(f"Wrote the whole table with its added columns to {path}."))


def write_answers(out: Path, answers: list[Answer], escape: bool, listener: Listener) -> None:
    """A row for each. Its answer, its SQL and its warnings may all quote withheld values."""
    withholds = any(part.withheld is not None for a in answers for part in (a, *a.parts))
    shown = ("question", "status", "complete", "correct") if withholds else None
    write_plain_table(out, _answers_table(answers), shown, escape=escape, listener=listener)
    answers[-1].out = out


def _answers_table(answers: list[Answer]) -> pl.DataFrame:
    def text(value: Any) -> str | None:
        plain = value is None or isinstance(value, str)
        return value if plain else json.dumps(value, ensure_ascii=False, default=dict)

    names = (
        "question", "answer", "status", "complete", "llm_answer", "words", "basis", "reason", "sql",
        "warnings",
    )  # fmt: skip
    checked = ("reference_answer", "correct") if any(a.correct is not None for a in answers) else ()
    meant = [n for n in ("assumptions", "other_readings") if any(getattr(a, n) for a in answers)]
    return pl.DataFrame(
        [
            pl.Series(name, [text(getattr(a, name)) for a in answers], pl.String)
            for name in (*names, *checked, *meant)
        ]
    )
