"""What the user says about a table where its content leaves a doubt."""

from dataclasses import dataclass
from typing import Literal

from ..base.errors import InputError, check_choice

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal[".", ","]


@dataclass(frozen=True)
class ReadOptions:
    """The sheet of a workbook, the order in 01/02/2024, and the decimal mark in 1,234."""

    sheet: str | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None

    def __post_init__(self) -> None:
        if self.date_order is not None:
            check_choice("--date-order", self.date_order, ["dmy", "mdy"])
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ','; got {self.decimal!r}.")


DEFAULT_OPTIONS = ReadOptions()
