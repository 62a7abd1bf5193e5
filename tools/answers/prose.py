"""Sentences whose every number is a reference to a cell of a result, which we fill in.

>>> fill_in("Sales were {1.2.sales}.", [pl.DataFrame({"sales": [5.0, 1234.567]})])
'Sales were 1,234.57.'
"""

import re
from collections.abc import Sequence
from datetime import datetime, time
from decimal import Decimal
from typing import Any

import polars as pl

from ...store.base.errors import did_you_mean
from ..sql.literals import spelled

_REFERENCE = re.compile(r"\{([0-9]{1,3})\.([0-9]{1,6})\.([^{}]+)\}")
_NUMBER_WORDS = re.compile(
    r"\b(two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(thir|four|fif|six|seven|eigh"
    r"|nine)teen|(twen|thir|for|fif|six|seven|eigh|nine)ty|(hundred|thousand|[mb]illion|dozen)s?"
    r"|half|halved|twice|doubled?|tripled?|an? (third|quarter|fifth|tenth) of)\b",
    re.IGNORECASE,
)
_CAUSES = re.compile(
    r"\b(because|caused|due to|owing to|thanks to|as a result of)\b", re.IGNORECASE
)
_LONGEST = 1500


def fill_in(text: str, results: Sequence[pl.DataFrame | None]) -> str:
    """Results and rows count from 1; None is one that the writer did not see.

    Raises ValueError, in words for the writer, if the text has a number of its own.
    """
    own = _REFERENCE.sub(" ", text)
    if len(own) > _LONGEST or not own.strip():
        raise ValueError("the text must be a few sentences")
    if "{" in own or "}" in own:
        raise ValueError("a reference is written {result.row.column}, as in {1.2.revenue}")
    # Chinese and Japanese numerals are letters, and also parts of ordinary words.
    digit = next((c for c in own if c.isnumeric() and not c.isalpha()), None)
    word = _NUMBER_WORDS.search(own)
    if digit or word:
        found = word[0] if word else digit
        raise ValueError(f'the text has the number "{found}"; refer to a cell, or leave it out')
    if cause := _CAUSES.search(own):
        raise ValueError(f'the text says "{cause[0]}"; say where a change lies, and give no cause')
    if re.search(r"\}[.,]?\{", text):
        raise ValueError("two references may not be joined into one number")
    return _REFERENCE.sub(lambda found: _written(_cell(found, results), found[3]), text).strip()


def _cell(reference: re.Match[str], results: Sequence[pl.DataFrame | None]) -> Any:
    number, row, column = int(reference[1]), int(reference[2]), reference[3]
    frame = results[number - 1] if 0 < number <= len(results) else None
    if frame is None or not 0 < row <= frame.height:
        raise ValueError(f"{reference[0]} is no row that you were shown")
    if column not in frame:
        raise ValueError(f"{reference[0]} names no column.{did_you_mean(column, frame.columns)}")
    if (value := frame[column][row - 1]) is None or value != value:
        raise ValueError(f"{reference[0]} is empty")
    return value


def _written(value: Any, column: str) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return spelled(value)
    if re.search(r"(^|[_ ])(id|year|code)$", column, re.IGNORECASE):
        return spelled(value)
    if (size := abs(float(value))) < 0.1:
        return f"{float(value):.2g}"
    # A share that the query rounded to 4.3 is not known to be 4.30.
    text = f"{value:,.2f}"
    return text.removesuffix(".00" if size >= 100 or text.endswith(".00") else "0")
