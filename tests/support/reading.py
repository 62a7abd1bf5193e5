"""Short ways to make a table and to see what reading it says."""

from pathlib import Path

import xlsxwriter
from xlsxwriter.utility import xl_rowcol_to_cell

from tabthink.store.tables.options import ReadOptions
from tabthink.store.tables.source import open_table


class Heard(list):
    """A listener that keeps its notices."""

    def __call__(self, event):
        self.append(event)

    def _texts(self, level):
        return "\n".join(event.text for event in self if getattr(event, "level", None) == level)

    @property
    def notes(self):
        return self._texts("note")

    @property
    def warnings(self):
        return self._texts("warning")


def saved(content, name="t.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def table(content, heard=None, name="t.csv", **options):
    """Text or bytes, read as a file."""
    listener = Heard() if heard is None else heard
    return open_table(saved(content, name), ReadOptions(**options), listener).read()


def column(*cells, separator="\t", **options):
    """A file whose column `x` holds these cells, beside one that keeps blank rows in."""
    rows = "".join(f'k{separator}"{cell}"\n' for cell in cells)
    return table(f"key{separator}x\n{rows}", **options)


def workbook(rows, name="t.xlsx", merges=(), formats=None, hidden=(), **sheets):
    """`formats` is by cell, as in {"A2": {"bold": True}}; `hidden` has row numbers and letters."""
    with xlsxwriter.Workbook(name) as book:
        sheet = book.add_worksheet("First")
        for cells in merges:
            sheet.merge_range(cells, None)
        for at, row in enumerate(rows):
            for column, value in enumerate(row):
                own = (formats or {}).get(xl_rowcol_to_cell(at, column))
                if value is not None:
                    sheet.write(at, column, value, own and book.add_format(own))
        for each in hidden:
            if isinstance(each, int):
                sheet.set_row(each - 1, options={"hidden": True})
            else:
                sheet.set_column(f"{each}:{each}", options={"hidden": True})
        for title, others in sheets.items():
            sheet = book.add_worksheet(title)
            for at, row in enumerate(others):
                sheet.write_row(at, 0, row)
    return name
