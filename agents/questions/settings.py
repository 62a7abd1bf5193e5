"""How a table is built from text, how questions are put, and what `small_model` changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from ...store.base.errors import InputError, check_choice
from ...store.base.settings import Option, Settings
from ...store.base.wording import option_name
from ..llm.settings import CHECKER_KEY, LLM, Checker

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
    drops_conditions: bool = False
    """Whether a query is checked for the values that its question names."""
    tight_limits: bool = False
    """Whether a reply gets only the room that it needs: a model that repeats itself never stops."""
    notes_characters: int = 6000
    """The user's notes are sent whole up to this length, and by relevance beyond it."""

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
    drops_conditions=True,
    tight_limits=True,
    notes_characters=1000,
)


def _many(help: str, metavar: str, **limits: Any) -> Option:
    return Option(help, metavar, "Judging many texts", **limits)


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
    notes: Annotated[
        Any,
        Option(
            "Definitions and checked queries. By default, tabthink-notes.md beside the source.",
            "FILE",
            typed=Path | None,
        ),
    ] = None
    bare: Annotated[bool, Option("Give only the columns asked for, unrounded.")] = False
    learn: Annotated[
        float | None,
        _many(
            "Let a local model fill a judged column, once it is shown to match the LLM this well.",
            "LEVEL",
            ge=0.5,
            lt=1,
        ),
    ] = None
    sample: Annotated[
        int | None, _many("Estimate a count, share or mean from N random texts.", "N", ge=10)
    ] = None
    embed: Annotated[
        str | None,
        _many(
            "That model's sentence encoder, or none. By default, a small one if installed.", "MODEL"
        ),
    ] = None
    seed: Annotated[int, _many("Decides which texts are sent.", "N", ge=0, lt=2**32)] = 0
    checker: Annotated[
        Any, Option("A second model, which writes its own query.", "MODEL", "LLM", typed=str | None)
    ] = None
    checker_base_url: Annotated[
        str | None, Option(f"Its server, if another. Its key is {CHECKER_KEY}.", "URL", "LLM")
    ] = None
    checker_price: Annotated[
        tuple[float, float] | None, Option("Its price.", "IN,OUT", "LLM", typed=str | None)
    ] = None

    def __post_init__(self) -> None:
        if isinstance(self.checker_price, str):
            object.__setattr__(self, "checker_price", self.checker_price.split(","))
        super().__post_init__()
        for name in ("checker_base_url", "checker_price"):
            if self.checker is None and getattr(self, name) is not None:
                raise InputError(f"{option_name(name)} needs {option_name('checker')}.")
        if self.learn and self.sample:
            raise InputError(f"Give {option_name('learn')} or {option_name('sample')}, not both.")
        if self.embed is not None and not self.learn:
            raise InputError(f"{option_name('embed')} needs {option_name('learn')}.")

    @property
    def thrift(self) -> str | None:
        """The option by which not every text is judged, as the user gave it."""
        name = "learn" if self.learn else "sample" if self.sample else None
        return name and option_name(name, getattr(self, name))

    def checker_beside(self, main: LLM) -> Checker | None:
        if self.checker is None:
            return None
        return Checker.beside(main, self.checker, self.checker_base_url, self.checker_price)


def _text(help: str, metavar: str | None = None, typed: Any = None) -> Option:
    return Option(help, metavar, "Building a table from text", typed=typed)


@dataclass(frozen=True, kw_only=True)
class TextSettings(Settings):
    """How a table is built from text."""

    columns: Annotated[
        Any,
        _text(
            "As in name,club,number:int, or a JSON or TOML file. By default, proposed.",
            "LIST",
            str | None,
        ),
    ] = None
    recall: Annotated[
        str | None, _text("With no source, take the rows from the LLM's own knowledge.", "TOPIC")
    ] = None
    key: Annotated[str | None, _text("Names the rows; those that share it merge.", "COL")] = None
    text_column: Annotated[str | None, _text("Read the text from this column.", "COL")] = None
    id: Annotated[str | None, _text("The column that identifies each text.", "COL")] = None
    keep: Annotated[Sequence[str], _text("Copy this column into the table.", "COL")] = ()
    row_per: Annotated[RowPer | None, _text("Take exactly one row from each.")] = None
    rows_are: Annotated[str | None, _text('What one row is, as in "an incident".', "TEXT")] = None
    merge: Annotated[
        Sequence[str], _text("Have the LLM group this column's spellings of one thing.", "COL")
    ] = ()
    corrections: Annotated[Any, _text("A table of cells to override.", "FILE", Path | None)] = None
    keep_unsupported: Annotated[bool, _text("Keep values that the text does not support.")] = False
    drop_unsupported: Annotated[bool, _text("Leave them out, as is the default.")] = False
    limit: Annotated[int | None, _text("Only the first N texts, or N recalled rows.", "N")] = None
    chunk_size: Annotated[
        int | None, _text("Characters in one request. By default, sized from the context.", "N")
    ] = None
    small_model: Annotated[
        bool,
        Option(
            "For a very small LLM: short prompts and replies, and cells chosen from the text.",
            panel="LLM",
        ),
    ] = False

    def __post_init__(self) -> None:
        for name in ("keep", "merge"):
            names = getattr(self, name) or ()
            object.__setattr__(self, name, (names,) if isinstance(names, str) else tuple(names))
        if self.row_per is not None:
            check_choice("row_per", self.row_per, ("text", "paragraph"))
        if self.rows_are is not None and not _is_text(self.rows_are):
            raise InputError(f"Say what a row is, as in {option_name('rows_are', 'an incident')}.")
        if self.limit is not None and (not isinstance(self.limit, int) or self.limit < 1):
            raise InputError(f"{option_name('limit')} must be at least 1; got {self.limit!r}.")
        if self.keep_unsupported and self.drop_unsupported:
            keep, drop = option_name("keep_unsupported"), option_name("drop_unsupported")
            raise InputError(f"Give {keep} or {drop}, not both.")
        if self.chunk_size is not None and not (
            isinstance(self.chunk_size, int) and self.chunk_size >= 50
        ):
            given = option_name("chunk_size", self.chunk_size)
            raise InputError(f"{given} is too small: a chunk has at least 50 characters.")
        if self.recall is not None:
            self._check_recall()

    def _check_recall(self) -> None:
        recall = option_name("recall")
        if not _is_text(self.recall):
            raise InputError(f"{recall} takes a topic, such as 'soccer players'.")
        for name in ("text_column", "id", "keep", "merge", "row_per", "drop_unsupported"):
            if getattr(self, name):
                raise InputError(f"{option_name(name)} is for texts, and {recall} reads none.")

    @property
    def profile(self) -> Profile:
        return Profile.of(self.small_model)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())
