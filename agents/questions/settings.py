"""How a table is built from text."""

from dataclasses import dataclass
from typing import Literal

from ...store.base.errors import InputError, check_choice

PROMPTS_VERSION = 1
RowPer = Literal["text", "paragraph"]


@dataclass(frozen=True)
class Extraction:
    row_per: RowPer | None = None
    """What gives exactly one row. By default the model finds as many rows as there are."""
    chunk_size: int = 3000
    """The most characters of text in one request."""
    small_model: bool = False
    """Whether the model picks names, numbers and allowed values among those in the text."""
    drop_unsupported: bool = False
    """Whether a value that nothing in the text supports is left out of the table."""

    def __post_init__(self) -> None:
        if self.row_per is not None:
            check_choice("row_per", self.row_per, ("text", "paragraph"))
        if not isinstance(self.chunk_size, int) or self.chunk_size < 50:
            raise InputError(f"chunk_size must be at least 50 characters; got {self.chunk_size!r}.")
