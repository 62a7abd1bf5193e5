"""What the user says about a table where its content leaves a doubt."""

import re
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple, Self

from ..base.errors import InputError, check_choice
from ..base.settings import Option, Settings
from ..base.wording import option_name

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal[".", ","]
ClockUnit = Literal["hours", "minutes"]
_RANGE = re.compile(r"([A-Z]{1,3})([1-9][0-9]{0,11})?:([A-Z]{1,3})([1-9][0-9]{0,11})?")
ENDLESS = 2**62


class Area(NamedTuple):
    """A rectangle of cells, counted from 0, without its `bottom` and `right`."""

    top: int = 0
    left: int = 0
    bottom: int = ENDLESS
    right: int = ENDLESS

    def __str__(self) -> str:
        last = "" if self.bottom == ENDLESS else self.bottom
        return f"{_letters(self.left)}{self.top + 1}:{_letters(self.right - 1)}{last}"


def column_index(letters: str) -> int:
    """0 for A, and 26 for AA."""
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[::-1])) - 1


def _letters(index: int) -> str:
    return (_letters(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)


@dataclass(frozen=True)
class ReadOptions(Settings):
    """The sheet of a workbook, the order in 01/02/2024, the decimal mark in 1,234, and so on."""

    sheet: Annotated[str | None, Option("The sheet of an Excel file.", "NAME", "Files")] = None
    date_order: Annotated[
        DateOrder | None, Option("How to read a date such as 03/04/2024.", None, "Files")
    ] = None
    decimal: Annotated[
        DecimalMark | None, Option("The decimal mark, where it is ambiguous.", None, "Files")
    ] = None
    encoding: Annotated[
        str | None, Option("A text file's encoding, such as cp1251.", "NAME", "Files")
    ] = None
    header: Annotated[
        bool, Option("Without a header, the columns are column_1, column_2, ...", None, "Files")
    ] = True
    table: Annotated[
        str | None,
        Option("One table of a database, or of a sheet or CSV that has several.", "NAME", "Files"),
    ] = None
    range: Annotated[
        str | None,
        Option("The cells of a sheet or CSV that hold the table, as in A4:H90.", "CELLS", "Files"),
    ] = None
    header_rows: Annotated[
        int | None, Option("How many rows the header of a sheet or CSV has.", "N", "Files")
    ] = None
    totals: Annotated[
        Literal["keep", "drop"] | None,
        Option("Keep totals as rows, or drop even the doubtful ones.", None, "Files"),
    ] = None
    clock: Annotated[
        ClockUnit | None,
        Option("What the 8 in 8:30 counts, where it is ambiguous.", None, "Files"),
    ] = None

    def __post_init__(self) -> None:
        # Checked here and not by pydantic, which the defaults below would load for `--help`.
        if not isinstance(self.header, bool):
            raise InputError(f"{option_name('header')} must be True or False; got {self.header!r}.")
        for name in "sheet", "table":
            if isinstance(position := getattr(self, name), int):
                object.__setattr__(self, name, str(position))
        rows = self.header_rows
        if rows is not None and (type(rows) is not int or not 0 <= rows <= 20):
            raise InputError(f"{option_name('header_rows')} must be from 0 to 20; got {rows!r}.")
        if rows and not self.header:
            given = option_name("header_rows", rows)
            raise InputError(f"{given} contradicts {option_name('header', False)}. Give one.")
        if self.totals is not None:
            check_choice(option_name("totals"), self.totals, ["keep", "drop"])
        self.area()
        if self.date_order is not None:
            check_choice(option_name("date_order"), self.date_order, ["dmy", "mdy"])
        if self.decimal not in (None, ".", ","):
            raise InputError(f"{option_name('decimal')} must be '.' or ','; got {self.decimal!r}.")
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, TypeError, ValueError):
            given = option_name("encoding", self.encoding)
            raise InputError(f"{given} is no known encoding, such as cp1251 or gbk.") from None

    def area(self) -> Area | None:
        """The cells that `range` names. Without a last row, they run to the end."""
        if self.range is None:
            return None
        if found := _RANGE.fullmatch(str(self.range).upper().replace("$", "").strip()):
            left, top, right, bottom = found.groups()
            area = Area(
                int(top or 1) - 1,
                column_index(left),
                int(bottom or ENDLESS),
                column_index(right) + 1,
            )
            if area.top < area.bottom and area.left < area.right:
                return area
        raise InputError(
            f"{option_name('range')} takes the top left and the bottom right cell, as in A4:H90; "
            f"got {self.range!r}."
        )

    def refuse_place(self, name: str) -> None:
        """For a file that has named columns, and no cells to count."""
        for option in "range", "header_rows":
            if getattr(self, option) is not None:
                text = f"{option_name(option)} is for a sheet or a CSV, and {name} is neither."
                raise InputError(text, file=name)

    def for_another_file(self) -> Self:
        """Without what says where the table lies in the main file."""
        return replace(self, sheet=None, range=None, header_rows=None)

    def identity(self) -> dict[str, Any]:
        """What tells two runs apart. Stored identities hold the first three even where unset."""
        always = ("sheet", "date_order", "decimal")
        return {
            name: value
            for name, value in asdict(self).items()
            if name in always or value != getattr(DEFAULT_OPTIONS, name)
        }


DEFAULT_OPTIONS = ReadOptions()
