"""One spelling for values that are the same, whatever the type of their column."""

import polars as pl

from .missing import as_text


def canonical_keys(series: pl.Series) -> pl.Series:
    """Text on which 7, 7.0 and " 7" are equal. Leading zeros and letter case still count."""
    text = as_text(series.alias(""))
    if text.str.contains(".", literal=True).any():
        # As text, not through a float, which would round long identifiers together.
        text = text.str.replace(r"^(-?[0-9]+)(?:\.0*|(\.[0-9]*[1-9])0+)$", "${1}${2}")
        text = text.str.replace(r"^([0-9]{4}-[0-9-]{5} [0-9:]{8})\.0+$", "${1}")
    return text.str.replace(r"^([0-9]{4}-[0-9-]{5}) 00:00:00$", "${1}").alias(series.name)


def loose_keys(keys: pl.Series) -> pl.Series:
    """Canonical keys up to case, spacing, leading zeros, and true or false for 1 or 0."""
    return (
        keys.str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace_all(r"\s+", " ")
        .str.replace(r"^(?:\+|(-))?0*([0-9]+)(?:[.,]0{1,2})?$", "${1}${2}")
        .str.replace(r"^(-?[0-9]+),([0-9]{1,2})$", "${1}.${2}")
        .replace({"true": "1", "false": "0"})
    )


class Lookup:
    """Finds values in a fixed list: exactly, or else by the only loose match."""

    def __init__(self, values: tuple[str, ...]) -> None:
        keys = canonical_keys(pl.Series(values, dtype=pl.String))
        self._written = pl.Enum(values)
        self._fallbacks = [_unshared(keys), _unshared(loose_keys(keys))]

    def positions(self, cells: pl.Series) -> pl.Series:
        """Each cell's position in the list, or null."""
        text = cells.cast(pl.String)
        found = text.cast(self._written, strict=False).to_physical().cast(pl.Int32)
        for spell, known in zip((canonical_keys, loose_keys), self._fallbacks, strict=True):
            if found.null_count() == cells.null_count() or not known:
                break
            text = spell(text)
            found = found.fill_null(text.replace_strict(known, default=None, return_dtype=pl.Int32))
        return found


def _unshared(keys: pl.Series) -> dict[str, int]:
    alone = keys.is_unique()
    return {key: position for position, key in enumerate(keys) if alone[position]}
