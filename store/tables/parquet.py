"""Parquet, a block at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError
from ..events import Listener
from .frames import flat
from .limits import check_unpacked
from .names import unique_names
from .reader import Block, Reader
from .stream import File

_BLOCK_CELLS = 500_000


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
        start, rows = 0, max(256, _BLOCK_CELLS // max(1, len(self.columns)))
        with self._open() as table:
            for batch in table.iter_batches(batch_size=rows, use_threads=False):
                columns = [
                    flat(pl.Series(batch.column(at))).alias(name)
                    for at, name in zip(self._kept, self.columns, strict=True)
                ]
                yield pl.DataFrame(columns), np.arange(start, start + len(batch))
                start += len(batch)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with self._file.open() as stream:
            try:
                yield pq.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
            except (pa.ArrowException, OSError, pl.exceptions.PolarsError) as error:
                raise InputError(
                    f"{self._file.name} is a damaged or incomplete Parquet file: {error}"
                ) from error
