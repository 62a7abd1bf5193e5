"""What an .xlsx sheet says of its cells besides their values: formats, formulas, what is hidden.

The libraries that give these make an object of every cell, at several times the cost of reading
the values. So the cells' tags are picked from the XML in bulk.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from posixpath import join, normpath
from zipfile import ZipFile

import numpy as np
import polars as pl
from lxml import etree
from numpy.typing import NDArray

from ...files.limits import MAX_SHEET_CELLS
from ...files.stream import File
from ..options import column_index
from .grids.grid import Looks

_PREFIX = r"(?:\w+:)?"
_TAG = (
    rf"<{_PREFIX}(?:row|col|c)(?:\s[^>]*)?>"
    rf"(?:\s*<{_PREFIX}f\b(?:[^>]*/>|[^<]*<[^>]*>)\s*(?:<{_PREFIX}v>[^<]*)?)?"
)
_HIDDEN = r"""\s(?:hidden=["'](?:1|true)|(?:width|ht)=["']0["'])"""
_SUM = r"(?i)>=?(?:SUM\(|SUBTOTAL\(\d+,)\$?([A-Z]+)\$?\d+:\$?([A-Z]+)\$?\d+\)<"
_BUILT_IN = {"9": "0%", "10": "0.00%"}
_LITERAL = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\]]*\]')
_CURRENCY = re.compile(r'\[\$([^\]-]+)|"\s*([A-Z]{0,2}[$€£¥￥₹₽₩])\s*"|(?<![_*\[])([$€£¥￥₹₽₩])')
_CHUNK = 2**22


@dataclass(frozen=True)
class NumberFormat:
    """What a cell's format adds to the meaning of its number."""

    percent: bool = False
    currency: str = ""
    digits: int = 0
    """Of a code that is padded with zeros."""

    @classmethod
    def of(cls, code: str) -> "NumberFormat":
        code = code.split(";")[0]
        money = _CURRENCY.search(code)
        sign = next(filter(None, money.groups())).strip() if money else ""
        digits = len(code) if re.fullmatch("0{2,}", code) else 0
        return cls("%" in _LITERAL.sub("", code), sign.replace("￥", "¥"), digits)


class Package:
    """The XML parts of an .xlsx file."""

    def __init__(self, archive: ZipFile, file: File) -> None:
        self._archive, self._file = archive, file
        self._names = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        book, links = self._xml("xl/workbook.xml"), self._xml("xl/_rels/workbook.xml.rels")
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        self.sheets = {
            sheet.get("name"): normpath(join("/xl", targets.get(link, "")))[1:].lower()
            for sheet in book.iterfind(".//{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id")
        }
        asked = (setting.get("fullCalcOnLoad") for setting in book.iterfind("{*}calcPr"))
        self._awaits_calculation = next(asked, None) in ("1", "true")

    def looks(self, sheet: str) -> tuple[Looks, NDArray[np.int16], list[NumberFormat]]:
        """With each cell's number format, as its position in a list. The first adds nothing."""
        cells, hidden_rows, hidden_columns = self._scan(self.sheets[sheet])
        valued = cells.filter("valued")
        rows, columns = valued["row"].to_numpy(), valued["column"].to_numpy()
        shape = int(rows.max(initial=-1)) + 1, int(columns.max(initial=-1)) + 1
        # The library allocates the whole rectangle, so one far cell could take all memory.
        if shape[0] * shape[1] > MAX_SHEET_CELLS:
            raise self._file.error(
                f"has a sheet that reaches row {shape[0]:,} and column {shape[1]:,}; "
                f"the limit is {MAX_SHEET_CELLS:,} cells. Delete stray cells, or use CSV."
            )
        formats, bold, indents = zip(*self._styles, strict=True)
        styles = np.full(shape, len(formats) - 1, np.int32)
        styles[rows, columns] = valued["style"].to_numpy().clip(0, len(formats) - 1)
        known = list(dict.fromkeys([NumberFormat(), *formats]))
        looks = Looks(
            bold=np.array(bold, bool)[styles],
            indents=np.array(indents, np.uint8)[styles],
            hidden_rows=frozenset(hidden_rows),
            hidden_columns=frozenset(hidden_columns),
        )
        numbered = np.array([known.index(own) for own in formats], np.int16)[styles]
        return self._with_formulas(looks, valued.drop_nulls("formula")), numbered, known

    def _with_formulas(self, looks: Looks, cells: pl.DataFrame) -> Looks:
        tags = cells["formula"]
        results = tags.str.extract(r"v>([^<]+)$")
        # Programs that do not calculate store nothing, or 0, and ask Excel to on opening.
        uncalculated = results.is_null() & ~tags.str.contains(r"""^[^>]*\st=["']str""")
        if self._awaits_calculation and (results.fill_null("0") == "0").all():
            uncalculated = tags.is_not_null()
        first, last = tags.str.extract(_SUM, 1), tags.str.extract(_SUM, 2)
        summed = (first == last) & (_indices(first.str.to_uppercase()) == cells["column"])
        return replace(
            looks,
            summed=frozenset(cells.filter(summed)["row"]),
            uncalculated=cells.filter(uncalculated).select("row", "column").rows(),
        )

    def _scan(self, part: str) -> tuple[pl.DataFrame, list[int], list[int]]:
        """Each cell's place, style and formula; the hidden rows; and the hidden columns."""
        frames, hidden_columns = [], list[int]()
        for text in self._chunks(part):
            tags = pl.Series("tag", [text]).str.extract_all(_TAG).explode().drop_nulls()
            of_columns = tags.str.contains(rf"^<{_PREFIX}col\b")
            for tag in tags.filter(of_columns & tags.str.contains(_HIDDEN)):
                ends = dict(re.findall(r"""\s(min|max)=["'](\d{1,5})["']""", tag))
                hidden_columns += range(int(ends.get("min", 1)) - 1, int(ends.get("max", 0)))
            frames.append(_parsed(tags.filter(~of_columns)))
        found = pl.concat(frames).with_columns(
            row=_counted_on(pl.col("row"), pl.col("is_row"), pl.lit(False)),
            column=_counted_on(pl.col("column"), ~pl.col("is_row"), pl.col("is_row")),
        )
        hidden_rows = found.filter("is_row", "hidden")["row"].to_list()
        return found.filter(~pl.col("is_row")), hidden_rows, hidden_columns

    def _chunks(self, part: str) -> Iterator[str]:
        """Cut between rows."""
        rest = b""
        with self._archive.open(self._names[part]) as stream:
            while chunk := stream.read(_CHUNK):
                text, mark, rest = (rest + chunk).rpartition(b"row>")
                yield (text + mark).decode(errors="replace")
        yield rest.decode(errors="replace")

    @cached_property
    def _styles(self) -> list[tuple[NumberFormat, bool, int]]:
        """Each one's number format, boldness and indent. The last is for cells without any."""
        root = self._xml("xl/styles.xml")
        own = {f.get("numFmtId"): f.get("formatCode", "") for f in root.iterfind("{*}numFmts/*")}
        formats = {key: NumberFormat.of(code) for key, code in (_BUILT_IN | own).items()}
        bold = {
            str(number): any(b.get("val") not in ("0", "false") for b in font.iterfind("{*}b"))
            for number, font in enumerate(root.iterfind("{*}fonts/*"))
        }
        styles = [
            (
                formats.get(style.get("numFmtId"), NumberFormat()),
                bold.get(style.get("fontId", ""), False),
                min(250, sum(int(a.get("indent", 0)) for a in style.iterfind("{*}alignment"))),
            )
            for style in root.iterfind("{*}cellXfs/*")
        ]
        return [*styles, (NumberFormat(), False, 0)]

    def _xml(self, part: str) -> etree._Element:
        content = self._archive.read(self._names[part]) if part in self._names else b"<none/>"
        return etree.fromstring(content, etree.XMLParser(resolve_entities=False))


def _parsed(tags: pl.Series) -> pl.DataFrame:
    tag = pl.col("tag")
    is_row = tag.str.contains(rf"^<{_PREFIX}row")
    frame = tags.to_frame().with_columns(
        is_row=is_row,
        place=tag.str.extract(r"""^[^>]*?\sr=["']([A-Z]{0,6}[0-9]{1,12})"""),
        style=tag.str.extract(r"""^[^>]*?\ss=["']([0-9]{1,6})""").cast(pl.Int32).fill_null(0),
        formula=pl.when(tag.str.count_matches("<", literal=True) > 1).then(tag),
    )
    letters = frame["place"].str.strip_chars_end("0123456789")
    return frame.select(
        "is_row",
        "style",
        "formula",
        row=pl.col("place").str.strip_chars_start("ABCDEFGHIJKLMNOPQRSTUVWXYZ").cast(pl.Int64) - 1,
        column=_indices(letters.replace("", None)),
        hidden=pl.col("is_row") & tag.str.contains(_HIDDEN),
        valued=~tag.str.ends_with("/>") | pl.col("formula").is_not_null(),
    )


def _indices(letters: pl.Series) -> pl.Series:
    known = {each: column_index(each) for each in letters.drop_nulls().unique()}
    return letters.replace_strict(known, default=None, return_dtype=pl.Int64)


def _counted_on(given: pl.Expr, counts: pl.Expr, restarts: pl.Expr) -> pl.Expr:
    """A row or a cell that does not say where it stands follows the one before."""
    steps = counts.cast(pl.Int64).cum_sum()
    offsets = pl.when(restarts).then(-1).otherwise(given) - steps
    return offsets.forward_fill().fill_null(-1) + steps
