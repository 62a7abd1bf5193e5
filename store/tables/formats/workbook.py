"""A workbook's sheets as text, spelled as a CSV that loses nothing would spell them."""

import datetime as dt
import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from lxml import etree
from numpy.typing import NDArray
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ...files.limits import check_unpacked
from ...files.stream import File
from ..options import Area
from .frames import THREE_DECIMALS
from .grids.grid import Looks, Records
from .sheet_looks import NumberFormat, Package


class Workbook:
    """Each sheet is read once, when it is first asked for."""

    def __init__(self, file: File) -> None:
        self.file, self._package = file, None
        self._sheets: dict[str, tuple[Records, Looks]] = {}
        with file.open() as stream:
            content = stream.read()
        with self._errors():
            if content.startswith(b"PK"):
                archive = zipfile.ZipFile(io.BytesIO(content))
                check_unpacked(file.name, file.size, sum(p.file_size for p in archive.infolist()))
                self._package = Package(archive, file)
            self._book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [s for s in self._book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        self.names = [sheet.name for sheet in sheets]
        self.visible = [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible]
        if not sheets:
            raise file.error("has no sheet of cells.")

    def sheet(self, name: str) -> tuple[Records, Looks]:
        if name not in self._sheets:
            with self._errors():
                self._sheets[name] = self._read(name)
        return self._sheets[name]

    def _read(self, name: str) -> tuple[Records, Looks]:
        looks, numbered, formats = Looks(), np.zeros((0, 0), np.int16), [NumberFormat()]
        if self._package is not None and name in self._package.sheets:
            looks, numbered, formats = self._package.looks(name)
        try:
            sheet = self._book.get_sheet_by_name(name, load_merged_cells=True)
            merged = sheet.merged_cell_ranges or []
        except MergedCellsNotSupported:  # OpenDocument.
            sheet, merged = self._book.get_sheet_by_name(name, load_merged_cells=False), []
        rows = sheet.to_python(skip_empty_area=False)
        height = max(len(rows), len(numbered), 1)
        width = max(max(map(len, rows), default=0), numbered.shape[1], 1)
        numbered, indents = (_padded(array, height, width) for array in (numbered, looks.indents))
        columns: list[Sequence[Any]] = list(zip(*rows, strict=True))
        cells = []
        for at in range(width):
            values = columns[at] if at < len(columns) else ()
            text = _text(values, numbered[: len(values), at], formats)
            text = text.extend_constant(None, height - len(text))
            trimmed = text.str.strip_chars().replace("", None)
            # Some indent with spaces. One space is more often a slip.
            spaces = text.str.len_chars() - text.str.strip_chars_start().str.len_chars()
            indents[:, at] += (spaces.fill_null(0).clip(0, 10).to_numpy() // 2).astype(np.uint8)
            cells.append(trimmed.alias(f"column_{at + 1}"))
        for column in {column for _, column in looks.uncalculated}:
            cells[column].scatter([row for row, at in looks.uncalculated if at == column], None)
        merges = [
            Area(top, left, min(bottom + 1, height), min(right + 1, width))
            for (top, left), (bottom, right) in merged
            if top < height and left < width and cells[left][top] is not None
        ]
        bold = _padded(looks.bold, height, width)
        ones, lines = np.ones(height, np.int64), np.arange(1, height + 1)
        records = Records(pl.DataFrame(cells), ones * width, ones, lines)
        return records, replace(looks, merges=merges, bold=bold, indents=indents)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (
            CalamineError,
            zipfile.BadZipFile,
            zlib.error,
            etree.XMLSyntaxError,
            KeyError,
            RuntimeError,
        ) as error:
            raise self.file.error(
                "is not a workbook that can be read: it may be damaged, protected by a password, "
                "or another kind of archive."
            ) from error


def _padded(array: NDArray[Any], height: int, width: int) -> NDArray[Any]:
    return np.pad(array, ((0, height - array.shape[0]), (0, width - array.shape[1])))


def _text(
    values: Sequence[Any], numbered: NDArray[np.int16], formats: list[NumberFormat]
) -> pl.Series:
    numeric = (float, int)
    others = pl.Series(
        [v if type(v) is str else None if type(v) in numeric else _spelled(v) for v in values],
        dtype=pl.String,
    )
    if not others.has_nulls():
        return others
    numbers = pl.Series(
        [v if type(v) in numeric else None for v in values], dtype=pl.Float64, strict=False
    )
    text = _digits(numbers)
    for number in set(np.unique(numbered).tolist()) - {0}:
        own, shown = formats[number], text
        if own.percent:
            # Rounded, since 0.07 * 100 is not 7.
            shown = _digits((numbers * 100).round_sig_figs(15)) + "%"
        elif own.currency:
            shown = (own.currency + text).str.replace("^(.*[^e])-", "-${1}")
        elif own.digits:
            shown = text.str.zfill(own.digits).zip_with(
                text.str.contains("^[0-9]+$").fill_null(False), text
            )
        text = shown.zip_with(pl.Series(numbered == number), text)
    return others.fill_null(text)


def _digits(numbers: pl.Series) -> pl.Series:
    """With the number 1.234 as 1.2340, unlike the text 1.234, which may be thousands."""
    text = numbers.cast(pl.String).str.strip_suffix(".0")
    return (text + "0").zip_with(text.str.contains(THREE_DECIMALS).fill_null(False), text)


def _spelled(value: Any) -> str:
    if isinstance(value, dt.timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds()), 3), 60)
        hours, minutes = divmod(int(minutes), 60)
        last = f"{seconds:06.3f}".removesuffix(".000")
        return f"{'-' * (value.days < 0)}{hours:02}:{minutes:02}:{last}"
    return str(value).lower() if isinstance(value, bool) else str(value).removesuffix(" 00:00:00")
