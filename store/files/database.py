"""DuckDB connections that stay on this machine and write files that older versions can read."""

from pathlib import Path

import duckdb
import polars as pl

Connection = duckdb.DuckDBPyConnection

_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "default_block_size": 16384,  # The default makes a file of a few rows take a megabyte.
    "python_enable_replacements": False,
    "storage_compatibility_version": "v1.4.0",
}


def connect(path: Path | None = None, *, read_only: bool = False) -> Connection:
    """Open a database file, or one in memory."""
    location = str(path.resolve()) if path else ":memory:"
    connection = duckdb.connect(location, read_only=read_only, config=_SETTINGS)
    connection.execute("SET enable_progress_bar = false")
    return connection


def quote_name(name: str) -> str:
    """A table or column name as an SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def quote_text(text: str) -> str:
    """An SQL string literal, for the places that take no parameter, such as a view's body."""
    return "'" + text.replace("'", "''") + "'"


def literal_path(path: str) -> str:
    """The same for a path, in which DuckDB would read * ? and [ as a pattern."""
    return quote_text("".join(f"[{c}]" if c in "*?[" else c for c in path))


def undecimal(column: pl.Series) -> pl.Series:
    """DuckDB sums integers in 128 bits, and reads 1.5 exactly. Both arrive as decimals."""
    if not isinstance(column.dtype, pl.Decimal):
        return column
    if column.dtype.scale:
        return column.cast(pl.String).cast(pl.Float64)
    narrow = column.cast(pl.Int64, strict=False)
    return narrow if narrow.null_count() == column.null_count() else column.cast(pl.Int128)
