"""Parquet, a block at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ...base.events import Listener
from ...files.limits import check_lengths, check_unpacked
from ...files.stream import File
from ..names import unique_names
from .arrow_values import from_arrow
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
            intervals = {c.path for c in table.schema if c.converted_type == "INTERVAL"}
        self._intervals = {at for at, name in enumerate(names) if name in intervals}
        # pandas stores an unnamed index as a column, which the frame itself does not have.
        self._kept = [at for at, name in enumerate(names) if not name.startswith("__index_level_")]
        self.columns = unique_names([names[at] for at in self._kept], file.name, listener)

    def blocks(self) -> Iterator[Block]:
        start = 0
        with self._open() as table:
            for batch in table.iter_batches(self._block_rows(table), use_threads=False):
                cells = (
                    flat(from_arrow(batch.column(at), interval=at in self._intervals))
                    for at in self._kept
                )
                frame = pl.DataFrame(dict(zip(self.columns, cells, strict=True)))
                lines = np.arange(start, start + len(batch))
                check_lengths(frame, lines, self._file.name, self.unit)
                yield frame, lines
                start += len(batch)

    def _block_rows(self, table: Any) -> int:
        # A long text that repeats is stored once, so the file's own sizes do not show its cost.
        first = next(table.iter_batches(_PROBE_ROWS, use_threads=False), None)
        row_bytes = first.nbytes // len(first) if first else 0
        if row_bytes > _LONG_CELL_BYTES * len(self.columns):
            check_unpacked(self._file.name, self._file.size, row_bytes * table.metadata.num_rows)
        return max(_PROBE_ROWS * 8, _BLOCK_BYTES // max(8 * len(self.columns), row_bytes, 1))

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with self._file.open() as stream:
            try:
                yield pq.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
            except (pa.ArrowException, OSError, pl.exceptions.PolarsError) as error:
                cause = f"is a damaged or incomplete Parquet file: {error}"
                raise self._file.error(cause) from error
