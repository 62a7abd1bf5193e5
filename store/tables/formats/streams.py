"""Rows that an engine computes or keeps: a DuckDB relation, a lazy frame, a database's table."""

import sys
import threading
import weakref
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
import polars as pl

from ...base.errors import InputError, describe
from ...base.events import Listener
from ..names import unique_names
from .frames import flat
from .reader import Block, Reader

_BLOCK_ROWS = 2**15
_BYTES_IN_MEMORY = 2**25


class SnapshotReader(Reader):
    """The rows are fetched once, into a temporary file.

    A table is read several times over, and a query need not give the same rows in the same order
    twice.
    """

    def __init__(self, columns: list[str], frames: Iterable[pl.DataFrame]) -> None:
        self.columns, self.known_rows = columns, 0
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115 (closed with the reader)
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._places: list[tuple[int, int]] = []
        for frame in frames:
            named = pl.DataFrame(dict(zip(columns, map(flat, frame.get_columns()), strict=True)))
            data = named.write_ipc_stream(None, compression="lz4").getvalue()
            self._places.append((self._file.tell(), self._file.write(data)))
            self.known_rows += len(frame)

    def blocks(self) -> Iterator[Block]:
        start = 0
        for offset, size in self._places:
            with self._lock:
                self._file.seek(offset)
                frame = pl.read_ipc_stream(self._file.read(size))
            yield frame, np.arange(start, start + len(frame))
            start += len(frame)


def query_reader(data: Any, name: str, listener: Listener) -> Reader | None:
    """The reader of a lazy frame or a DuckDB relation; None for anything else."""
    duckdb = sys.modules.get("duckdb")
    frames: Iterable[pl.DataFrame]
    faults = (pl.exceptions.PolarsError, OSError, duckdb.Error if duckdb else OSError)
    try:
        if isinstance(data, pl.LazyFrame):
            columns = data.collect_schema().names()
            frames = data.collect_batches(chunk_size=_BLOCK_ROWS)
        elif duckdb and isinstance(data, duckdb.DuckDBPyRelation):
            from .arrow_values import from_arrow

            batches = data.to_arrow_reader(_BLOCK_ROWS)
            columns = list(data.columns)
            places = list(map(str, range(len(columns))))
            frames = (
                pl.DataFrame(dict(zip(places, map(from_arrow, batch.columns), strict=True)))
                for batch in batches
            )
        else:
            return None
        return SnapshotReader(unique_names(columns, name, listener), frames)
    except faults as error:
        raise InputError(f"Cannot compute {name}: {describe(error)}.") from error
