"""How a suite is made, imported, run and held to a standard."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Any

from ...agents.questions.settings import AskSettings
from ...store.base.errors import InputError
from ...store.base.settings import Option, Settings
from ...store.base.wording import option_name


@dataclass(frozen=True)
class SuiteSettings(Settings):
    entities: Annotated[int, Option("How many rows to use.", "N", ge=2)] = 100
    questions: Annotated[int, Option("In all; a request has three wordings.", "N", ge=1)] = 360
    seed: Annotated[int, Option("The same seed gives the same suite.", "N")] = 0
    kinds: Sequence[str] = ()
    """By default, all eight."""
    conditions: Sequence[int] = ()
    """How many a request may have; by default, one to five."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(1 <= count <= 5 for count in self.conditions):
            raise InputError(f"{option_name('conditions')} takes numbers from 1 to 5.")


@dataclass(frozen=True)
class ImportSettings(Settings):
    sample: Annotated[int | None, Option("Draw only N of the questions.", "N", ge=1)] = None
    seed: Annotated[int, Option("The same seed draws the same questions.", "N")] = 0
    today: Annotated[
        date | None,
        Option("The date that the suite takes for today's.", "YYYY-MM-DD", typed=str | None),
    ] = None


@dataclass(frozen=True)
class RunSettings(Settings):
    strategy: Annotated[
        Sequence[str],
        Option(
            "For an imported suite: table, text_to_sql or ask. For a made one: natural, "
            "order_fixed, template, table, json, quarter, half, pre_instruction or table_sql. "
            "By default, all.",
            "NAME",
        ),
    ] = ()
    table_tokens: Annotated[
        int, Option("For an imported suite, the most tokens of rows in a prompt.", "N", ge=0)
    ] = AskSettings.table_tokens
    small_model: Annotated[
        bool, Option("For a very small LLM: short prompts and replies.", None, "LLM")
    ] = False
    yes: Annotated[bool, Option("Let `ask` add columns, however many calls that takes.")] = False
    notes: Annotated[
        Any,
        Option(
            "Notes for all the questions. By default, tabthink-notes.md beside each source.",
            "FILE",
            typed=Path | None,
        ),
    ] = None
    bare: Annotated[bool, Option("Have `ask` give only the columns asked for, unrounded.")] = True


@dataclass(frozen=True)
class Standard(Settings):
    fail_under: Annotated[
        float | None,
        Option("Exit with status 1 if any strategy has a lower share right.", "X", ge=0, le=1),
    ] = None
