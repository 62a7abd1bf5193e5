"""The second wall around written SQL: a child process that holds only the given tables.

It has no key in its environment, external access is off and its settings are locked. DuckDB's own
limits are soft, so this process watches it, and ends it at the limit on time or memory.
"""

import contextlib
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

from ...store.files.database import literal_path, quote_name, quote_text
from ...store.tables.formats.arrow_values import result_frame
from . import sandbox_process
from .guard import SqlError, admit
from .pure_functions import CLOCKS
from .sandbox_process import INTERVAL, receive, send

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
_CLOCK = r"^(?:(?<days>[0-9]+) days? )?(?<hours>[0-9]+):(?<minutes>[0-9]+):(?<seconds>[0-9.]+)$"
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


@dataclass(frozen=True)
class View:
    """A table that stays in its file."""

    select: str
    rows: int
    size: int
    """In bytes, unpacked."""
    attaching: str = ""
    """The statement that opens its database."""
    files: tuple[Path, ...] = ()


class Process:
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


class Sandbox(Process):
    """Runs what the guard admits, in DuckDB. `current_date` is `today`."""

    def __init__(
        self,
        tables: Mapping[str, pl.DataFrame | View],
        limits: Limits | None = None,
        *,
        today: date | None = None,
    ) -> None:
        self.tables, self.today = dict(tables), today or date.today()
        sizes = [_size(table) for table in self.tables.values()]
        total = sum(rows for rows, _ in sizes), sum(size for _, size in sizes)
        super().__init__((limits or Limits()).for_tables(*total))

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> pl.DataFrame:
        return self.run_admitted(admit(sql, self.tables).sql, parameters)

    def run_admitted(self, sql: str, parameters: Sequence[Any]) -> pl.DataFrame:
        return super().run(sql, parameters)

    def _setup(self) -> dict[str, Any]:
        views = [table for table in self.tables.values() if isinstance(table, View)]
        frames, statements = {}, list(dict.fromkeys(v.attaching for v in views if v.attaching))
        files = (str(file) for view in views for file in view.files)
        paths = [way(file) for file in files for way in (quote_text, literal_path)]
        # Before the views, since one in someone else's database must not read other files.
        statements += [
            "SET GLOBAL TimeZone = 'UTC'",
            f"SET allowed_paths = [{', '.join(paths)}]::VARCHAR[]",
            "SET enable_external_access = false",
        ]
        first_names: dict[int, str] = {}
        for name, table in self.tables.items():
            name = quote_name(name)
            if (first := first_names.setdefault(id(table), name)) != name:
                statements.append(f"CREATE VIEW {name} AS FROM {first}")
            elif isinstance(table, pl.DataFrame):
                frames[name] = _stream(table)
            else:
                statements.append(f"CREATE VIEW {name} AS {table.select}")
        statements += [
            *(f'CREATE MACRO "{name}"{body.format(self.today)}' for name, body in CLOCKS.items()),
            "SET lock_configuration = true",
        ]
        return {"config": _CONFIG, "frames": frames, "statements": statements}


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


def _size(table: pl.DataFrame | View) -> tuple[int, int]:
    """Rows and bytes."""
    if isinstance(table, pl.DataFrame):
        return table.height, int(table.estimated_size())
    return table.rows, table.size


def _stream(frame: pl.DataFrame) -> bytes:
    kinds = pl.selectors.categorical() | pl.selectors.enum()
    plain = frame.cast({kinds: pl.String, pl.Null: pl.String, pl.Int128: pl.Decimal(38, 0)})
    buffer = io.BytesIO()
    plain.write_ipc_stream(buffer, compat_level=pl.CompatLevel.oldest())
    return buffer.getvalue()


def _frame(body: memoryview) -> pl.DataFrame:
    columns = pl.read_ipc_stream(body.tobytes()).get_columns()
    marks, names = zip(*(column.name.split(":", 1) for column in columns), strict=True)
    pairs = zip(marks, columns, strict=True)
    return result_frame(names, [_duration(c) if INTERVAL in mark else c for mark, c in pairs])


def _duration(intervals: pl.Series) -> pl.Series:
    """Intervals that have months, or days alone, stay text."""
    if not intervals.str.contains(_CLOCK).all():
        return intervals
    days, hours, minutes, seconds = (
        intervals.str.extract_groups(_CLOCK).struct.unnest().cast(pl.Float64)
    )
    total = ((days.fill_null(0) * 24 + hours) * 60 + minutes) * 60 + seconds
    return (total * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))
