"""How a table is built from text, how questions are put, and what `small_model` changes."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Literal

from ...store.base.errors import InputError, check_choice
from ...store.base.settings import Option, Settings
from ...store.base.wording import option_name

RowPer = Literal["text", "paragraph"]


@dataclass(frozen=True)
class Profile:
    """All that `small_model` changes."""

    offers_candidates: bool = False
    """Whether a cell's schema allows only the names, numbers and values that its text holds."""
    short_prompts: bool = False
    asks_for_evidence: bool = True
    adds_columns: bool = True
    """Whether the model plans a table for the questions, and adds columns to it."""
    second_look: bool = True
    """Whether the model may mend a query whose result differs from its own answer."""
    tight_limits: bool = False
    """Whether a reply gets only the room that it needs: a model that repeats itself never stops."""

    @classmethod
    def of(cls, small_model: bool) -> "Profile":
        return _SMALL if small_model else cls()

    def reply_limit(self, needed: int, usual: int = 4096) -> int:
        return needed if self.tight_limits else usual


_SMALL = Profile(
    offers_candidates=True,
    short_prompts=True,
    asks_for_evidence=False,
    adds_columns=False,
    second_look=False,
    tight_limits=True,
)


@dataclass(frozen=True)
class AskSettings(Settings):
    table_tokens: Annotated[
        int, Option("The most tokens of rows that the LLM is sent; 0 sends none.", "N")
    ] = 6000
    requests_only: Annotated[bool, Option("Run no SQL that the LLM wrote.")] = False
    yes: Annotated[bool, Option("Add the columns that a question needs, without asking.")] = False
    today: Annotated[
        date | None, Option("The date to take for today's.", "YYYY-MM-DD", typed=str | None)
    ] = None


@dataclass(frozen=True)
class Extraction:
    row_per: RowPer | None = None
    """What gives exactly one row. By default the model finds as many rows as there are."""
    rows_are: str | None = None
    """What one row is, as in "an incident"."""
    chunk_size: int = 3000
    """The most characters of text in one request."""
    small_model: bool = False
    drop_unsupported: bool = False
    """Whether a value that nothing in the text supports is left out of the table."""

    def __post_init__(self) -> None:
        if self.row_per is not None:
            check_choice("row_per", self.row_per, ("text", "paragraph"))
        if self.rows_are is not None and not (
            isinstance(self.rows_are, str) and self.rows_are.strip()
        ):
            raise InputError(f"Say what a row is, as in {option_name('rows_are', 'an incident')}.")
        if not isinstance(self.chunk_size, int) or self.chunk_size < 50:
            given = option_name("chunk_size", self.chunk_size)
            raise InputError(f"{given} is too small: a chunk has at least 50 characters.")

    @property
    def profile(self) -> Profile:
        return Profile.of(self.small_model)
