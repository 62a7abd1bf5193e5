"""Answers as one page that loads nothing, as a workbook, or as a notebook's cell.

They hold results, and no prompt or other row.
"""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Self

import polars as pl
from markupsafe import Markup

from ...store.base.errors import InputError
from ...store.base.wording import counted
from ...store.files.atomic import writing_file
from ...store.tables.beside import writing_result
from ...store.tables.workbook_output import SheetPart, write_workbook
from ...tools.answers.answer import Answer
from ...tools.answers.findings import about_today
from .. import explanations
from ..web.rendering import asset, render
from .charts import chart
from .readable import ShownColumn, shown_columns

REPORT_SUFFIXES = (".html", ".xlsx")
_ROWS_ON_A_PAGE, _ROWS_IN_A_CELL = 100, 25


@dataclass(frozen=True)
class Section:
    """All that is shown of one answer."""

    answer: Answer
    most_rows: int = _ROWS_ON_A_PAGE
    with_chart: bool = True

    @cached_property
    def columns(self) -> list[ShownColumn]:
        return shown_columns(self.answer)

    @property
    def height(self) -> int:
        return len(self.columns[0].cells) if self.columns else 0

    @property
    def rows(self) -> list[tuple[str, ...]]:
        texts = (map(column.text, column.cells.head(self.most_rows)) for column in self.columns)
        return list(zip(*texts, strict=True))

    @cached_property
    def parts(self) -> list["Section"]:
        return [Section(part, self.most_rows, self.with_chart) for part in self.answer.parts]

    @property
    def said(self) -> str:
        """What stands in place of a table, or above several."""
        answer = self.answer
        if answer.parts:
            return answer.answer or ""
        if answer.status == "unanswerable":
            return f"No answer. {answer.reason}"
        if self.columns:
            return "" if self.height else "No row meets the conditions."
        return explanations.headline(answer)

    @property
    def cautions(self) -> list[str]:
        """What may make the result wrong."""
        answer = self.answer
        differing = [f"A second answer differs: {explanations.status(answer)}"] * (
            answer.status == "disagreed"
        )
        dated = answer.today and about_today(answer.today)  # It is no fault: see `background`.
        return [*differing, *(text for text in explanations.warnings(answer) if text != dated)]

    @property
    def background(self) -> Iterator[tuple[str, str]]:
        # A reader has no use for the path of the author's notes, and a part speaks for itself.
        own = self.answer.model_copy(update={"notes_file": None, "parts": []})
        yield from explanations.meanings(own)
        if self.answer.today is not None:
            yield "Today", str(self.answer.today)
        yield from (("Column", str(definition)) for definition in self.answer.definitions)

    @property
    def label(self) -> str:
        """Of the folded details, which says whether they are worth opening."""
        answer = self.answer
        counts = {
            "warning": len(self.cautions),
            "assumption": len(answer.assumptions),
            "other reading": len(answer.other_readings),
        }
        named = [counted(count, noun) for noun, count in counts.items() if count]
        return ", ".join(named + ["SQL"] * bool(answer.sql))

    def drawn(self) -> Self:
        """With its charts ready, so that they can be drawn while the next query runs."""
        _ = self.picture, [part.picture for part in self.parts]
        return self

    @cached_property
    def picture(self) -> str | None:
        svg = chart(self.columns, "svg") if self.with_chart else None
        return f"data:image/svg+xml;base64,{b64encode(svg).decode()}" if svg else None


def write_report(sections: Sequence[Section], path: Path, title: str, today: date) -> None:
    """As a page or a workbook, by the path's ending."""
    if path.suffix.lower() == ".html":
        context = {"sections": sections, "title": title, "today": today, "css": _styles()}
        with writing_file(path) as temporary:
            temporary.write_text(render("report.html", context), encoding="utf-8")
        return
    sheets = {
        f"{number} {section.answer.question}": list(map(_sheet_part, [section, *section.parts]))
        for number, section in enumerate(sections, 1)
    }
    every = (part.answer for section in sections for part in (section, *section.parts))
    guarded = [answer for answer in every if answer.withheld is not None]
    shown = {n for p in guarded for n in p.columns} - {n for p in guarded for n in p.withheld or ()}
    with (
        writing_result(path, shown if guarded else None) as temporary,
        temporary.open("wb") as file,
    ):
        write_workbook(file, sheets)


def write_chart(answer: Answer, path: Path) -> None:
    """Of several results, the first that a chart suits."""
    for shown in answer.parts or [answer]:
        title = "" if shown.question.strip().rstrip(";") == shown.sql else shown.question
        try:
            drawn = chart(shown_columns(shown), path.suffix.lower()[1:], title)
        except UserWarning as lack:
            raise InputError(f"{path} was not written. {lack} An .svg shows any script.") from None
        if drawn:
            with writing_file(path) as temporary:
                temporary.write_bytes(drawn)
            return
    raise InputError(
        f"No chart suits the answer ({explanations.headline(answer, 3)}), so {path} was not "
        "written. A chart needs a number for each of several times, or of 2 to 30 labels."
    )


def answers_html(answers: Sequence[Answer]) -> str:
    """For a notebook. It has no script, so it also shows in a saved or untrusted one."""
    sections = [Section(answer, _ROWS_IN_A_CELL, with_chart=False) for answer in answers]
    return str(render("answers.html", {"sections": sections, "css": _styles()}))


def _styles() -> Markup:
    return Markup(asset("report.css"))


def _sheet_part(section: Section) -> SheetPart:
    answer, columns = section.answer, section.columns
    below = [f"{label}: {text}" for label, text in section.background]
    return SheetPart(
        pl.DataFrame([column.cells for column in columns]) if columns else None,
        answer.question,
        [*filter(None, [section.said]), *(f"Warning: {text}" for text in section.cautions)],
        below + [f"SQL: {answer.sql}"] * bool(answer.sql),
        {column.name: column.excel_format for column in columns},
    )
