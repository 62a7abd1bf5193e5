"""The second wall around written SQL: a child process that holds only the given tables.

It has no key in its environment, external access is off and its settings are locked. DuckDB's own
limits are soft, so this process watches it, and ends it at the limit on time or memory.
"""

import contextlib
import glob
import io
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any, Self

import polars as pl
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from ...store.files.database import quote_name, quote_text, undecimal
from ...store.tables.names import unique_names
from . import sandbox_process
from .guard import SqlError, admit
from .pure_functions import CLOCKS
from .sandbox_process import receive, send

ROW = "_row"

# What an interpreter may need to start, and nothing that could be a secret.
_ENVIRONMENT = ("SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
_CONFIG = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
    "temp_directory": "",  # With no folder for it, nothing spills to disk.
}
# The time limit is by the clock, so queries on many sources must not crowd each other out.
_CORES = threading.Semaphore(os.cpu_count() or 1)
_WATCH_SECONDS = 0.02
_LONGEST_ERROR = 600


@dataclass(frozen=True)
class Limits:
    """For one query on small tables. Larger ones earn more."""

    seconds: float = 10.0
    start_seconds: float = 120.0
    """For the process to start and open the tables."""
    memory: int = 2**30
    rows: int = 100_000
    result_bytes: int = 2**26

    def for_tables(self, rows: int, size: int) -> "Limits":
        """Enough to sort every row of the tables, and to return them all."""
        longer = 1 + max(rows / 1e7, size / 1e9)
        return replace(
            self,
            seconds=self.seconds * longer,
            start_seconds=self.start_seconds * longer,
            memory=self.memory + 4 * size,
            rows=self.rows + rows,
            result_bytes=self.result_bytes + 2 * size,
        )


class _Sandbox:
    """Starts on first use and stays warm. After a query that had to be ended, it starts again."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._turn = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        self._closed = False
        self._memory_at_rest = 0

    def _setup(self) -> dict[str, Any]:
        raise NotImplementedError

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> pl.DataFrame:
        """Raises SqlError. Queries from several threads take turns."""
        with self._turn, _CORES:
            if self._closed:
                raise SqlError("The run has ended.")
            try:
                child = self._child if self._child and self._child.poll() is None else self._start()
                reply = self._exchange(child, (sql, list(parameters)))
            except BaseException:
                self._stop()
                raise
        return _frame(_body(reply))

    def close(self) -> None:
        """End the process, and any query that it is running."""
        self._closed = True
        self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self) -> "subprocess.Popen[bytes]":
        self._stop()
        child = self._child = subprocess.Popen(
            [sys.executable, "-I", sandbox_process.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={name: os.environ[name] for name in _ENVIRONMENT if name in os.environ},
        )
        limits = {"rows": self.limits.rows, "result_bytes": self.limits.result_bytes}
        _body(self._exchange(child, {"path": sys.path, **limits, **self._setup()}, starting=True))
        self._memory_at_rest = _memory(child)
        return child

    def _exchange(
        self, child: "subprocess.Popen[bytes]", message: object, *, starting: bool = False
    ) -> bytes:
        limits, started = self.limits, time.monotonic()
        seconds = limits.start_seconds if starting else limits.seconds
        what = "Starting the process that runs SQL" if starting else "The query"
        with ThreadPoolExecutor(1) as thread:
            reply = thread.submit(_converse, child, message)
            try:
                while not wait([reply], _WATCH_SECONDS).done:
                    if time.monotonic() - started > seconds:
                        raise SqlError(f"{what} passed the time limit of {seconds:.3g} seconds.")
                    if not starting and _memory(child) - self._memory_at_rest > limits.memory:
                        raise SqlError(
                            f"The query passed the memory limit of {limits.memory >> 20:,} MB."
                        )
            except BaseException:
                child.kill()
                raise
        return reply.result()

    def _stop(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            child.kill()
            with contextlib.suppress(OSError), child:  # Closes the pipes, and waits.
                pass


class Sandbox(_Sandbox):
    """Runs what the guard admits, in DuckDB.

    A table given as a path is a Parquet file. It is read in place, and gains the column `_row`,
    counted from `first_row`. `current_date` is `today`.
    """

    def __init__(
        self,
        tables: Mapping[str, pl.DataFrame | Path],
        limits: Limits | None = None,
        *,
        today: date | None = None,
        first_row: int = 0,
    ) -> None:
        self.tables, self.today, self._first_row = dict(tables), today or date.today(), first_row
        sizes = [_size(table) for table in self.tables.values()]
        total = sum(rows for rows, _ in sizes), sum(size for _, size in sizes)
        super().__init__((limits or Limits()).for_tables(*total))

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> pl.DataFrame:
        return super().run(admit(sql, self.tables).sql, parameters)

    def _setup(self) -> dict[str, Any]:
        frames, statements, paths = {}, [], []
        first_names: dict[int, str] = {}
        for name, table in self.tables.items():
            name = quote_name(name)
            if (first := first_names.setdefault(id(table), name)) != name:
                statements.append(f"CREATE VIEW {name} AS FROM {first}")
            elif isinstance(table, pl.DataFrame):
                frames[name] = _stream(table)
            elif glob.escape(path := str(table.resolve())) != path:  # DuckDB would take a pattern.
                whole = pl.read_parquet(table, glob=False).with_row_index(ROW, self._first_row)
                frames[name] = _stream(whole.select(pl.exclude(ROW), pl.col(ROW).cast(pl.Int64)))
            else:
                paths.append(quote_text(path))
                statements.append(
                    f"CREATE VIEW {name} AS SELECT * EXCLUDE file_row_number, "
                    f"file_row_number + {self._first_row} AS {ROW} FROM "
                    f"read_parquet({paths[-1]}, file_row_number = true, hive_partitioning = false)"
                )
        statements += [
            *(f'CREATE MACRO "{name}"{body.format(self.today)}' for name, body in CLOCKS.items()),
            "SET GLOBAL TimeZone = 'UTC'",
            f"SET allowed_paths = [{', '.join(paths)}]::VARCHAR[]",
            "SET enable_external_access = false",
            "SET lock_configuration = true",
        ]
        return {"config": _CONFIG, "frames": frames, "statements": statements}


class SqliteSandbox(_Sandbox):
    """Runs a SELECT in SQLite, on a file opened read-only and behind an authorizer."""

    def __init__(self, path: Path, limits: Limits | None = None) -> None:
        self.path, size = path, path.stat().st_size
        super().__init__((limits or Limits()).for_tables(size // 16, size))

    def _setup(self) -> dict[str, Any]:
        return {"uri": f"{self.path.resolve().as_uri()}?mode=ro"}


def _converse(child: "subprocess.Popen[bytes]", message: object) -> bytes:
    assert child.stdin is not None
    assert child.stdout is not None
    try:
        send(child.stdin, pickle.dumps(message))
        return receive(child.stdout)
    except (OSError, ValueError):  # The pipe is broken, or closed.
        return b""


def _body(reply: bytes) -> memoryview:
    if not reply:
        raise SqlError("The process that ran the query ended without a result.")
    if reply.startswith(b"E"):
        raise SqlError(reply[1:].decode().split("\n\nLINE ")[0].strip()[:_LONGEST_ERROR])
    return memoryview(reply)[1:]


def _memory(child: "subprocess.Popen[bytes]") -> int:
    """With its children, because on Windows a virtual environment's python only starts another."""
    try:
        process = psutil.Process(child.pid)
        family = [process, *(process.children() if sys.platform == "win32" else ())]
        return sum(int(member.memory_info().rss) for member in family)
    except psutil.Error:
        return 0


def _size(table: pl.DataFrame | Path) -> tuple[int, int]:
    """Rows and bytes."""
    if isinstance(table, pl.DataFrame):
        return table.height, int(table.estimated_size())
    about = pq.read_metadata(table)
    groups = (about.row_group(index) for index in range(about.num_row_groups))
    return about.num_rows, sum(group.total_byte_size for group in groups)


def _stream(frame: pl.DataFrame) -> bytes:
    kinds = pl.selectors.categorical() | pl.selectors.enum()
    plain = frame.cast({kinds: pl.String, pl.Null: pl.String, pl.Int128: pl.Decimal(38, 0)})
    buffer = io.BytesIO()
    plain.write_ipc_stream(buffer, compat_level=pl.CompatLevel.oldest())
    return buffer.getvalue()


def _frame(body: memoryview) -> pl.DataFrame:
    table = pa.ipc.open_stream(pa.py_buffer(body)).read_all()
    names = unique_names(table.column_names, "The result", lambda _: None)
    columns = (undecimal(pl.Series(column)) for column in table.columns)
    return pl.DataFrame(dict(zip(names, columns, strict=True)))
