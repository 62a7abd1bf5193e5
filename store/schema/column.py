"""How one column is read: the record that a model folder stores."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, InstanceOf

from ..tables.cells.dates import POSIX_FIRST_YEAR, DatePart
from ..tables.cells.durations import Clock
from ..tables.options import DateOrder, DecimalMark
from .vocabulary import Vocabulary

# The squares of larger values overflow float32, in which most models work.
LARGEST = 1e15
ColumnKind = Literal["number", "category", "text", "date"]
NamePart = Literal["whole", "first word", "first two words", "first number", "last number"]
WITHHELD = "(withheld)"
"""In an export, this and a number take the place of a category or a term. No cell matches it."""


def named(values: Iterable[str]) -> list[str]:
    """The categories or terms that are not withheld."""
    return [value for value in values if not value.startswith(WITHHELD)]


class Record(BaseModel):
    """Something that a model keeps. A pickle of format 1 gets defaults for newer fields."""

    model_config = ConfigDict(frozen=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        defaults = vars(self.model_construct())
        super().__setstate__(state | {"__dict__": defaults | state["__dict__"]})


class Notation(Record):
    """How a column writes its values: enough to read new cells, and to write one."""

    decimal: DecimalMark = "."
    shown: bool = False
    """Whether any number had a point or a comma, so that `decimal` is more than a default."""
    grouped: bool = False
    """Whether thousands marks were seen."""
    apart: bool = False
    """Whether other columns used the other decimal mark, so that they say nothing of this one."""
    unit: str = ""
    """What the numbers count, such as kg, $ or %. Cells in another unit are converted to it."""
    stated: str = ""
    """The same from a row of units, for cells that have none."""
    scaled: bool = False
    """Whether the m of 5m is a million."""
    percent: float | None = 1.0
    """The value of 1%: 0.01, or 1 in a model of release 0.1. None if nothing shows the scale."""
    reach: float | None = None
    """Among percentages, the largest bare number that is still a fraction."""
    mixed: bool = False
    """Whether units that cannot be converted are dropped, as only the user may choose."""
    date_order: DateOrder | None = None
    signs: tuple[str, str] = ("", "")
    """What stood before and after most numbers, such as $."""
    date_format: str = ""
    digits: bool = False
    """Whether 20240131 is a date, as it is only where the user says so."""
    first_year: int = POSIX_FIRST_YEAR
    """Of the 100 in which a year of two digits falls."""
    local: bool = False
    """Whether calendar parts are as written. A model of release 0.1 takes them in UTC."""
    clock: Clock | None = None
    """Set if the cells are durations or times of day, which are read as seconds.

    In a column of dates, they are those that release 0.1 made of a workbook's durations.
    """


class FeatureColumn(Record):
    name: str
    kind: ColumnKind
    reading: str
    """A phrase on how the column was read, for the user."""
    notation: Notation = Notation()
    compressed: bool = False
    """Whether values passed LARGEST, so that the models see their inverse hyperbolic sine."""
    empty: bool = False
    """Whether the column had no value at fit."""
    categories: tuple[str, ...] = ()
    pooled: bool = False
    """Whether rare values were left off `categories`, to be read like unseen ones."""
    parts: tuple[DatePart, ...] = ()
    dimensions: int = 0
    """How many numbers stand for a text in its compact form."""
    encoder: str = ""
    vocabulary: InstanceOf[Vocabulary] | None = Field(default=None, exclude=True)
    """A model folder keeps it as a table."""
    derived: tuple["FeatureColumn", ...] = ()
    """The numbers and categories that a text gives, under the same name."""
    part: NamePart | None = None
    """For those: which part of the text they read."""

    @property
    def feature_names(self) -> list[str]:
        if self.kind == "text":
            return [f"{self.name} (text {n + 1})" for n in range(self.dimensions)]
        return [f"{self.name} ({part})" for part in self.parts] or [self.name]
