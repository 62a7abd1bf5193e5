"""What the user says about a table where its content leaves a doubt."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

from ..base.errors import InputError, check_choice
from ..base.settings import Option, Settings
from ..base.wording import option_name

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal[".", ","]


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
        str | None, Option("The table or view of a DuckDB or SQLite file.", "NAME", "Files")
    ] = None

    def __post_init__(self) -> None:
        # Checked here and not by pydantic, which the defaults below would load for `--help`.
        if not isinstance(self.header, bool):
            raise InputError(f"{option_name('header')} must be True or False; got {self.header!r}.")
        if isinstance(self.sheet, int):
            object.__setattr__(self, "sheet", str(self.sheet))
        if self.date_order is not None:
            check_choice(option_name("date_order"), self.date_order, ["dmy", "mdy"])
        if self.decimal not in (None, ".", ","):
            raise InputError(f"{option_name('decimal')} must be '.' or ','; got {self.decimal!r}.")
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, TypeError, ValueError):
            given = option_name("encoding", self.encoding)
            raise InputError(f"{given} is no known encoding, such as cp1251 or gbk.") from None

    def identity(self) -> dict[str, Any]:
        """What tells two runs apart. Stored identities hold the first three even where unset."""
        always = ("sheet", "date_order", "decimal")
        return {
            name: value
            for name, value in asdict(self).items()
            if name in always or value != getattr(DEFAULT_OPTIONS, name)
        }


DEFAULT_OPTIONS = ReadOptions()
