"""The ways in which people write that a value is missing."""

import polars as pl

ANYWHERE = [
    *("", "?", "N/A", "n/a", "N/a", "#N/A", "#NA", "<NA>", "n.a.", "N.A."),
    *("NaN", "nan", "NaT", "NULL", "null", "(null)", "\\N"),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
]
# Among words these can be values: no garage, a minus grade, sodium.
AMONG_NUMBERS = sorted(
    {token.lower() for token in ANYWHERE}
    | {"na", "none", "nil", "missing", "-", "--", "---", "–", "—", "."}
)
_CODE = r"^(?:[A-Z]{2}|EMEA|APAC|LATAM)$"


def as_text(cells: pl.Series) -> pl.Series:
    """Cells of any type as trimmed text."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    return cells.cast(pl.String).str.strip_chars()


def missing_among_numbers(text: pl.Series) -> pl.Series:
    """Which cells of a column of numbers or dates are missing."""
    return text.str.to_lowercase().is_in(AMONG_NUMBERS).fill_null(True)


def missing_among_words(text: pl.Series, keep_na: bool) -> pl.Series:
    """Which cells of a column of words are missing."""
    return text.is_in(ANYWHERE if keep_na else [*ANYWHERE, "NA", "na"]).fill_null(True)


def na_is_a_code(text: pl.Series) -> bool:
    """Whether NA would be Namibia or North America: most other values are codes like it."""
    values = text.unique()
    others = values.filter(~missing_among_words(values, keep_na=False))
    return 2 * int(others.str.contains(_CODE).sum()) > len(others)


def blank_missing_words(text: pl.Series) -> pl.Series:
    """A column of words with null for each spelling of a missing value."""
    return text.set(missing_among_words(text, na_is_a_code(text)), None)
