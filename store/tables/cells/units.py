"""What a number counts: 12%, $5, 1.2M and 500 g. Scales and units are converted where certain."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from ...base.arrays import Bools, Floats
from .dates import MONTH_NAMES
from .missing import as_text
from .numerals import CURRENCY, Numbers, read_numbers

PERCENT = "%"
# Each unit in the first of its line. Those that mean two things, as a ton and a kB do, stand alone.
_FAMILIES: list[dict[str, float]] = [
    {"g": 1, "mg": 1e-3, "kg": 1e3, "t": 1e6, "lb": 453.59237, "oz": 28.349523125},
    {"m": 1, "mm": 1e-3, "cm": 1e-2, "km": 1e3, "in": 0.0254, "ft": 0.3048, "mi": 1609.344},
    {"l": 1, "ml": 1e-3, "cl": 1e-2},
    {"W": 1, "kW": 1e3, "MW": 1e6, "GW": 1e9},
    {"Wh": 1, "kWh": 1e3, "MWh": 1e6, "GWh": 1e9},
    {"km/h": 1, "mph": 1.609344},
    {"month": 1, "year": 12},
    *({unit: 1.0} for unit in ("ton", "gal", "kB", "MB", "GB", "TB", "°C", "°F")),
]
_KNOWN = {unit: family for family in _FAMILIES for unit in family}
_SPELLINGS = {
    "kg": "kg", "kilo": "kg", "kilogram": "kg", "gram": "g", "tonne": "t", "ounce": "oz",
    "metre": "m", "meter": "m", "cm": "cm", "km": "km", "mile": "mi", "inch": "in", "inches": "in",
    "feet": "ft", "foot": "ft", "l": "l", "litre": "l", "liter": "l", "ml": "ml", "kph": "km/h",
    "kw": "kW", "kwh": "kWh", "kb": "kB", "yr": "year", "percent": PERCENT, "％": PERCENT,
    "eur": "€", "gbp": "£", "usd": "$", "us$": "$", "inr": "₹",
}  # fmt: skip
_SCALES = {"k": 1e3, "K": 1e3, "thousand": 1e3, "M": 1e6, "mn": 1e6, "million": 1e6} | {
    "bn": 1e9, "billion": 1e9, "trillion": 1e12,
}  # fmt: skip
# These are metres or part of a code, except in money or beside another scale.
_LETTERS = {"m": 1e6, "b": 1e9, "B": 1e9}
_SIGN = f"({CURRENCY}|[%％])"
_SUFFIXED = (
    rf"^(?<number>[(+−-]*\s*(?:{CURRENCY}\s*)?[+-]?[.,]?[0-9](?:[0-9.,' ]*[0-9])?)"
    rf"(?<gap>\s*)(?<word>[°\p{{L}}][\p{{L}}/²³]{{0,9}})(?<rest>\s*{CURRENCY}?\)?)$"
)
_NO_UNITS = {"st", "nd", "rd", "th", *MONTH_NAMES, *(name[:3] for name in MONTH_NAMES)}


@dataclass(frozen=True)
class Measures:
    numbers: Numbers
    """In the column's unit, but for the foreign cells, which keep their own."""
    foreign: Bools
    """Numbers in a unit that cannot be converted to the column's."""
    units: pl.Series
    """The unit of each foreign cell; empty for a bare number."""
    converted: bool = False
    """Whether the cells have the column's unit, or none, in several sizes."""

    @classmethod
    def plain(cls, numbers: Numbers) -> "Measures":
        nothing = pl.repeat(None, len(numbers.words), dtype=pl.String, eager=True)
        return cls(numbers, np.zeros(len(nothing), bool), nothing)


class Dressed:
    """A column's cells, each taken apart into its number, the word after it and its sign."""

    def __init__(self, cells: pl.Series, *, words: bool = True) -> None:
        """Without `words`, a cell that has one is no number."""
        self._text = text = as_text(cells)
        parts = text.str.extract_groups(_SUFFIXED).struct.unnest()
        worded = ~parts["word"].str.contains(f"^{CURRENCY}$").fill_null(True) & words
        self._cells = pl.DataFrame(
            {
                "bare": (parts["number"] + parts["rest"]).zip_with(worded, text),
                "word": parts["word"].set(~worded, None).fill_null(""),
                "sign": text.str.extract(_SIGN).fill_null(""),
                "spaced": (parts["gap"] != "").fill_null(False),
            }
        )
        self._numbers = read_numbers(self._cells["bare"])
        forms = self._cells.drop("bare").filter(self._numbers.present)
        counts = forms.group_by(pl.all(), maintain_order=True).len()
        self._forms: list[tuple[str, str, bool, int]] = counts.rows()

    def has_scales(self) -> bool:
        """Whether the m of 5m is a million."""
        words = {word for word, *_ in self._forms if word}
        sizes = {(_SCALES | _LETTERS).get(word) for word in words}
        return None not in sizes and len(sizes) > 1

    def usual_unit(self, scaled: bool) -> str:
        """The commonest sign or known unit, or a word that most cells share; or nothing."""
        counts: dict[str, int] = {}
        for word, sign, _, count in self._forms:
            unit = _meaning(word, sign, scaled)[0]
            counts[unit] = counts.get(unit, 0) + count
        total, bare = sum(counts.values()), counts.pop("", 0)
        worded = sum(count for unit, count in counts.items() if unit in _KNOWN)
        for unit in sorted(counts, key=lambda unit: -counts[unit]):
            share = worded if unit in _KNOWN else counts[unit]
            if is_sign(unit) or (2 * share > total > bare and unit.lower() not in _NO_UNITS):
                return unit
        return ""

    def has_sizes(self, unit: str, scaled: bool) -> bool:
        """Whether the cells have several units like this one, so that a bare one could have any."""
        units = {_meaning(word, sign, scaled)[0] for word, sign, *_ in self._forms}
        return len(units & set(_KNOWN.get(unit, ()))) > 1

    def plainest(self, unit: str) -> pl.Series:
        """The cells that have this unit, written without their scale."""
        cells = self._cells
        scale = cells["word"].is_in([*_SCALES, *_LETTERS]) & (cells["word"] != unit)
        forms = [(w, s) for w, s, *_ in self._forms if _meaning(w, s, unit != w)[0] == unit]
        own = (cells["word"] + "\0" + cells["sign"]).is_in(["\0".join(form) for form in forms])
        return cells["bare"].zip_with(scale, self._text).filter(own)

    def read(self, unit: str, *, scaled: bool, percent: float | None, strict: bool) -> Measures:
        """In `unit`. `percent` is the value of 1%, if known. `strict` makes bare cells foreign."""
        known, sizes, target = {}, set(), canonical_unit(unit)
        for word, sign, spaced, _ in self._forms:
            # A column's own word is never a scale, or its bare numbers would be on another.
            own, scale = (target, 1.0) if word == unit != "" else _meaning(word, sign, scaled)
            factor, foreign = scale, False
            if own == PERCENT:
                factor, foreign = percent or 0.01, percent is None or target not in ("", PERCENT)
            elif own in _KNOWN.get(target, ()):
                factor *= _KNOWN[own][own] / _KNOWN[own][target]
            elif own and own != target:
                foreign = bool(target) and (spaced or own in _KNOWN or is_sign(own))
                factor = factor if foreign or is_sign(own) else np.nan
            elif not own:
                foreign = strict
            sizes |= set() if foreign or np.isnan(factor) else {factor}
            known[f"{word}\0{sign}\0{str(spaced).lower()}"] = (factor, own if foreign else None)
        keys = self._cells.select(pl.concat_str("word", "sign", "spaced", separator="\0"))
        factors, units = (
            keys.to_series().replace_strict(
                {key: pair[at] for key, pair in known.items()}, default=default, return_dtype=dtype
            )
            for at, default, dtype in ((0, 1.0, pl.Float64), (1, None, pl.String))
        )
        numbers, by = self._numbers, factors.to_numpy()
        words = numbers.words | (np.isnan(by) & numbers.present)
        ways = {way: times(values, by) for way, values in numbers.ways.items()}
        foreigners = units.is_not_null().to_numpy() & numbers.present
        return Measures(Numbers(ways, words), foreigners, units, len(sizes) > 1)

    @property
    def bare(self) -> Bools:
        """The numbers that have neither a word nor a sign."""
        undressed: Bools = (self._cells["word"] + self._cells["sign"] == "").to_numpy()
        return undressed & self._numbers.present


def canonical_unit(word: str) -> str:
    """One spelling for kg, KG and kilos, and for € and EUR."""
    single = word.removesuffix("s") if len(word) > 2 and "/" not in word else word
    return _SPELLINGS.get(word.lower()) or _SPELLINGS.get(single.lower(), single)


def conversion(unit: str, target: str) -> float | None:
    """How many of `target` one `unit` is, if that is certain."""
    unit, target = canonical_unit(unit), canonical_unit(target)
    if unit in _KNOWN.get(target, ()):
        return _KNOWN[unit][unit] / _KNOWN[unit][target]
    return 1 if unit.casefold() == target.casefold() else None


def times(values: Floats, factors: Floats | float) -> Floats:
    """The product, without the noise of binary fractions: 3.1 times 0.01 is 0.031."""
    product = values * factors
    with np.errstate(all="ignore"):
        digits = 14 - np.floor(np.log10(np.abs(product)))
        rounded = np.rint(product * 10.0**digits) / 10.0**digits
    return np.where((digits >= 0) & (digits <= 22) & np.not_equal(factors, 1), rounded, product)


def _meaning(word: str, sign: str, scaled: bool) -> tuple[str, float]:
    """The unit and the scale of a cell that has this word after its number, and this sign."""
    scales = _SCALES | (_LETTERS if scaled or sign else {})
    scale = scales.get(word.lower() if len(word) > 1 else word)
    if word and scale is None:
        return " ".join(filter(None, map(canonical_unit, (sign, word)))), 1.0
    return canonical_unit(sign), scale or 1.0


@lru_cache(maxsize=1024)
def is_sign(unit: str) -> bool:
    return bool(pl.Series([unit]).str.contains(f"^{_SIGN}$")[0])
