"""Which engine queries some tables: their own database, or else DuckDB."""

from collections.abc import Iterable, Mapping
from datetime import date

from ..guard import Admitted, admit
from ..table import Table
from .backend import Backend, Session
from .duckdb_tables import DuckDBSession
from .stored_table import StoredTable


def own_backend(table: Table) -> Backend | None:
    """None if DuckDB queries it, beside any other such table."""
    return table.backend if isinstance(table, StoredTable) and table.dialect != "duckdb" else None


def share_an_engine(tables: Iterable[Table]) -> bool:
    return len(set(map(own_backend, tables))) <= 1


def admitted(sql: str, tables: Mapping[str, Table]) -> Admitted:
    """Raises SqlError."""
    backend = _backend(tables)
    return admit(sql, tables) if backend is None else backend.admit(sql, tables)


def open_session(tables: Mapping[str, Table], today: date, *, masked: bool = False) -> Session:
    """With `masked`, the withheld columns are empty. A database has none."""
    if (backend := _backend(tables)) is None:
        return DuckDBSession(tables, today, masked=masked)
    return backend.session(tables, today)


def _backend(tables: Mapping[str, Table]) -> Backend | None:
    return next(map(own_backend, tables.values()), None)
