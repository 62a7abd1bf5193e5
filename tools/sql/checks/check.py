"""The outcome of one check, as an answer keeps it."""

from typing import Literal

from pydantic import BaseModel

CheckName = Literal[
    "repeated_rows",
    "dropped_rows",
    "spellings",
    "cut_tie",
    "not_in_nulls",
    "last_day",
    "partial_period",
    "contradiction",
    "unasked_value",
]


class Check(BaseModel):
    """One thing that the data proved about a query."""

    name: CheckName
    passed: bool
    text: str
    """What was found, in plain sentences. That of a failed check is also among the warnings."""
    counts: dict[str, int] = {}
