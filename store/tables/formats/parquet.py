"""Parquet, a block at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ...base.errors import InputError
from ...base.events import Listener
from ...base.wording import quoted
from ...files.limits import MAX_CELL_CHARACTERS, cell_too_long, check_unpacked
from ...files.stream import File
from ..names import unique_names
from .frames import flat
from .reader import Block, Reader

_BLOCK_BYTES = 2**22
_PROBE_ROWS = 16
_LONG_CELL_BYTES = 1000


class ParquetReader(Reader):
    def __init__(self, file: File, listener: Listener) -> None:
        self._file = file
        with self._open() as table:
            about = table.metadata
            groups = (about.row_group(index) for index in range(about.num_row_groups))
            check_unpacked(file.name, file.size, sum(group.total_byte_size for group in groups))
            self.known_rows = about.num_rows
            names = table.schema_arrow.names
        # pandas stores an unnamed index as a column, which the frame itself does not have.
        self._kept = [at for at, name in enumerate(names) if not name.startswith("__index_level_")]
        self.columns = unique_names([names[at] for at in self._kept], file.name, listener)

    def blocks(self) -> Iterator[Block]:
        start = 0
        with self._open() as table:
            for batch in table.iter_batches(self._block_rows(table), use_threads=False):
                columns = [
                    self._checked(flat(pl.Series(batch.column(at))), name, start)
                    for at, name in zip(self._kept, self.columns, strict=True)
                ]
                yield pl.DataFrame(columns), np.arange(start, start + len(batch))
                start += len(batch)

    def _block_rows(self, table: Any) -> int:
        # A long text that repeats is stored once, so the file's own sizes do not show its cost.
        first = next(table.iter_batches(_PROBE_ROWS, use_threads=False), None)
        row_bytes = first.nbytes // len(first) if first else 0
        if row_bytes > _LONG_CELL_BYTES * len(self.columns):
            check_unpacked(self._file.name, self._file.size, row_bytes * table.metadata.num_rows)
        return max(_PROBE_ROWS * 8, _BLOCK_BYTES // max(8 * len(self.columns), row_bytes, 1))

    def _checked(self, cells: pl.Series, name: str, start: int) -> pl.Series:
        if cells.dtype == pl.String:
            long = (cells.str.len_chars() > MAX_CELL_CHARACTERS).arg_true()
            if len(long):
                place = f"{self._file.name}, row {start + long[0]}, column {quoted(name)}"
                raise cell_too_long(place)
        return cells.alias(name)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with self._file.open() as stream:
            try:
                yield pq.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
            except (pa.ArrowException, OSError, pl.exceptions.PolarsError) as error:
                raise InputError(
                    f"{self._file.name} is a damaged or incomplete Parquet file: {error}"
                ) from error
