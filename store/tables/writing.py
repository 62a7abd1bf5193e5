"""Writing tables: whole or not at all, and with no cell that a spreadsheet would run."""

import gzip
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import polars as pl

from ..base.errors import InputError
from ..base.events import Listener, Notice, warn
from ..base.wording import counted, option_name, quoted
from ..files.atomic import PathLike, check_output, writing_file
from .cells.durations import spell_duration
from .cells.numerals import read_numbers
from .formats.frames import flat
from .workbook_output import SheetPart, write_workbook

Write = Callable[[pl.DataFrame], None]
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".csv.gz": ",", ".tsv.gz": "\t"}
# Spreadsheets skip leading space, and some take the full-width signs too. A lone sign is inert.
_FORMULA = r"^\s*[=+\-@＝＋－＠]\s*\S|^[\t\r]"
_SEQUENCE_STARTS = {"\x1b": "\\x1b", "\x9b": "\\x9b", "\x9d": "\\x9d"}
_ROW_GROUP = 65_536


def check_table_output(path: PathLike, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any long work, an output of unknown format or one that cannot be written."""
    _extension(path)
    check_output(path, inputs)


def write_table(
    path: PathLike, frame: pl.DataFrame, *, escape: bool = True, listener: Listener = warn
) -> None:
    with table_writer(path, escape=escape, listener=listener) as write:
        write(frame)


@contextmanager
def table_writer(
    path: PathLike,
    *,
    escape: bool = True,
    listener: Listener = warn,
    into: Path | None = None,
    sheet: SheetPart | None = None,
) -> Iterator[Write]:
    """Yield a function that appends a frame. The file appears when the block ends without error.

    With `into`, it is written there, for the caller to move into place. `sheet` is how a
    workbook shows it.
    """
    extension = _extension(path)
    escaped: list[tuple[int, str]] = []
    with ExitStack() as stack:
        temporary = into or stack.enter_context(writing_file(path))
        file: Any = stack.enter_context(temporary.open("wb"))
        if extension == ".parquet":
            yield stack.enter_context(_parquet(file))
            return
        if extension == ".xlsx":
            frames: list[pl.DataFrame] = []
            yield frames.append
            whole = pl.concat(frames, how="vertical_relaxed") if frames else None
            write_workbook(file, {"data": [replace(sheet or SheetPart(), frame=whole)]})
            return
        if extension.endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        first = True

        def write(frame: pl.DataFrame) -> None:
            nonlocal first
            parts = [pl.DataFrame([[name] for name in frame.columns])] if first else []
            for part in [*parts, frame]:
                columns = [
                    _for_text(cells.alias(str(at)), escaped if escape else None)
                    for at, cells in enumerate(part.get_columns())
                ]
                text = pl.DataFrame(columns).write_csv(
                    include_header=False, separator=_SEPARATORS[extension]
                )
                file.write(text.encode())
            first = False

        yield write
    if escaped:
        listener(
            Notice(
                f"{path}: escaped {counted(sum(count for count, _ in escaped), 'cell')} that a "
                f"spreadsheet or a terminal would run, such as {quoted(escaped[0][1])}. A formula "
                "gets an apostrophe before it. "
                f"{option_name('escape', False)}, or a .parquet file, keeps them exact.",
                "warning",
                str(path),
            )
        )


def _for_text(cells: pl.Series, escaped: list[tuple[int, str]] | None) -> pl.Series:
    if cells.dtype == pl.Duration:
        return pl.Series(
            cells.name,
            [time if time is None else spell_duration(time) for time in cells],
            pl.String,
        )
    if isinstance(cells.dtype, pl.List) and not cells.dtype.inner.is_nested():
        cells = cells.cast(pl.List(pl.String)).list.join("; ")
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        cells = flat(cells).alias(cells.name)
    if escaped is None or cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells
    text = cells.cast(pl.String)
    rows = text.str.contains(f"{_FORMULA}|{'|'.join(_SEQUENCE_STARTS)}").arg_true()
    if not len(rows):
        return text
    written = text.gather(rows)
    numbers = read_numbers(written).present & written.str.contains("[0-9]").to_numpy()
    safe = ("'" + written).zip_with(written.str.contains(_FORMULA) & pl.Series(~numbers), written)
    safe = safe.str.replace_many(_SEQUENCE_STARTS)
    if len(changed := written.filter(safe != written)):
        escaped.append((len(changed), "" if escaped else changed[0]))
    return text.clone().scatter(rows, safe)


@contextmanager
def _parquet(file: IO[bytes]) -> Iterator[Write]:
    import pyarrow.parquet as pq

    held: list[pl.DataFrame] = []
    writer: Any = None

    def flush() -> None:
        nonlocal writer
        table = (pl.concat(held, how="vertical_relaxed") if held else pl.DataFrame()).to_arrow()
        held.clear()
        writer = writer or pq.ParquetWriter(file, table.schema, compression="zstd")
        writer.write_table(table.cast(writer.schema))

    def write(frame: pl.DataFrame) -> None:
        held.append(frame)
        if sum(map(len, held)) >= _ROW_GROUP:
            flush()

    try:
        yield write
        if held or writer is None:
            flush()
    finally:
        if writer is not None:
            writer.close()


def _extension(path: PathLike) -> str:
    name = Path(path).name.lower()
    for extension in (*_SEPARATORS, ".parquet", ".xlsx"):
        if name.endswith(extension):
            return extension
    raise InputError(
        f"Cannot write {path}: its name must end in .csv, .tsv, .csv.gz, .parquet or .xlsx."
    )
