"""The second wall around SQL for PostgreSQL: a read-only transaction that is never committed.

The address may hold a password, so it stays in this module, and no message quotes it.
"""

import contextlib
import os
import re
import threading
import weakref
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import polars as pl
import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types import datetime as dates
from psycopg.types.string import TextLoader

from .....store.base.errors import InputError
from .....store.tables.names import unique_names
from ...guard import SqlError
from ...sandbox import Limits

_CONNECT_SECONDS = 10
_LONGEST_ERROR = 600
# Values of any other type arrive as the text that the server writes for them.
_DTYPES: dict[str, Any] = {
    **dict.fromkeys(["int2", "int4", "int8", "numeric"], pl.Int64),
    **dict.fromkeys(["float4", "float8"], pl.Float64),
    **dict.fromkeys(["timestamp", "timestamptz"], pl.Datetime),
    "bool": pl.Boolean,
    "date": pl.Date,
    "time": pl.Time,
}
_DATE_LOADERS = {
    "date": dates.DateLoader,
    "time": dates.TimeLoader,
    "timestamp": dates.TimestampLoader,
    "timestamptz": dates.TimestamptzLoader,
}
_SETTINGS = [
    "DateStyle = ISO",
    "standard_conforming_strings = on",  # As the guard's parser takes a backslash.
    "synchronize_seqscans = off",  # Otherwise a large table's first rows change between scans.
]


class Server:
    """One connection, which is opened again when it is needed. Queries take turns at it."""

    def __init__(self, address: str) -> None:
        """Raises InputError if the server cannot be reached, or refuses."""
        self._parameters, self._turn = _parameters(address), threading.Lock()
        self._connection = self._connect()
        info = self._connection.info
        self.identity = {"host": info.host, "port": info.port, "database": info.dbname}
        self.identity["user"] = info.user
        superuser = info.parameter_status("is_superuser") == "on"
        self._can_step_down = superuser and info.server_version >= 140000
        unicode = info.parameter_status("server_encoding") == "UTF8"
        self.normalizes = unicode and info.server_version >= 130000

    def run(self, sql: str, limits: Limits, *, as_user: bool = False) -> pl.DataFrame:
        """Raises SqlError. A superuser gives up all rights but reading, unless `as_user`."""
        settings = [*_SETTINGS, f"statement_timeout = {max(round(limits.seconds * 1000), 1)}"]
        if self._can_step_down and not as_user:
            # Without row security, a policy that would hide rows from this role is an error.
            settings += ["ROLE pg_read_all_data", "row_security = off"]
        with self._turn:
            try:
                with self._transaction(settings) as cursor:
                    rows = _within(cursor.stream(sql), limits)
                    columns = cursor.description or _described(cursor)
            except psycopg.Error as error:
                raise self._failure(error, limits) from None
        names = unique_names([column.name for column in columns], "The result", lambda _: None)
        return pl.DataFrame(
            {
                name: _series([row[at] for row in rows], column.type_code)
                for at, (name, column) in enumerate(zip(names, columns, strict=True))
            }
        )

    def hang_up(self) -> None:
        """End the connection, and any query that it is running."""
        if self._turn.locked():
            with contextlib.suppress(psycopg.Error):
                self._connection.cancel_safe(timeout=_CONNECT_SECONDS)
        with self._turn:
            self._connection.close()

    @contextlib.contextmanager
    def _transaction(self, settings: list[str]) -> Iterator[psycopg.Cursor[Any]]:
        beginning = "; SET LOCAL ".join(["BEGIN READ ONLY", *settings])
        try:
            self._connection.execute(beginning)
        except psycopg.OperationalError:  # Servers end a connection that has been idle.
            self._connection.close()
            self._connection = self._connect()
            self._connection.execute(beginning)
        try:
            yield self._connection.cursor()
        finally:
            with contextlib.suppress(psycopg.OperationalError):
                self._connection.rollback()

    def _connect(self) -> psycopg.Connection[Any]:
        try:
            connection = psycopg.connect(**self._parameters, autocommit=True)
        except psycopg.Error as error:
            raise InputError(f"Could not connect to PostgreSQL: {_reason(error)}") from None
        weakref.finalize(self, connection.close)
        connection.prepare_threshold = None  # A pooler may not keep prepared statements.
        for kind in psycopg.postgres.types:
            if kind.name not in _DTYPES:
                connection.adapters.register_loader(kind.oid, TextLoader)
        for name, loader in _DATE_LOADERS.items():
            connection.adapters.register_loader(name, _or_as_text(loader))
        return connection

    def _failure(self, error: psycopg.Error, limits: Limits) -> Exception:
        if self._connection.closed:
            return InputError(f"The connection to PostgreSQL was lost: {_reason(error)}")
        if isinstance(error, psycopg.errors.QueryCanceled):
            return SqlError(f"The query passed the time limit of {limits.seconds:.3g} seconds.")
        told = [error.diag.message_primary or str(error), error.diag.message_hint]
        return SqlError(". ".join(filter(None, told))[:_LONGEST_ERROR])


def _parameters(address: str) -> dict[str, Any]:
    rest = address.partition("://")[2]
    # libpq would take the rest of such a password for a host, look it up, and quote it.
    if "@" in re.sub(r"^[^@/?]*@", "", rest):
        raise InputError(_UNREADABLE)
    try:
        given = conninfo_to_dict(f"postgresql://{rest}")
    except (psycopg.Error, UnicodeError):
        raise InputError(_UNREADABLE) from None
    if not re.fullmatch(r"[\d,]*", str(given.get("port", ""))):
        raise InputError(_UNREADABLE)
    defaults = {
        "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_SECONDS),
        "fallback_application_name": "tabthink",
        "keepalives_idle": 30,  # So that a server which vanishes is noticed.
        "keepalives_interval": 5,
    }
    return defaults | given | {"client_encoding": "utf8"}


_UNREADABLE = (
    "The database's address cannot be read. Its form is postgresql://user@host:5432/database. "
    "Put a password in PGPASSWORD, or write its @ / ? and % as %40 %2F %3F and %25."
)


def _reason(error: psycopg.Error) -> str:
    """libpq's first line, without the words that it wraps around the cause."""
    line = str(error).partition("\n")[0].removeprefix("connection failed: ")
    return (
        " ".join(line.replace("FATAL:", "").replace("fe_sendauth:", "").split()).rstrip(".") + "."
    )


def _within(rows: Any, limits: Limits) -> list[tuple[Any, ...]]:
    kept, size = [], 0
    with contextlib.closing(rows):  # Which cancels the query, if rows are still to come.
        for row in rows:
            kept.append(row)
            size += sum(len(v) if isinstance(v, str) else _size(v) for v in row)
            if len(kept) > limits.rows:
                raise SqlError(f"The result has more than the limit of {limits.rows:,} rows.")
            if size > limits.result_bytes:
                most = limits.result_bytes >> 20
                raise SqlError(f"The result is larger than the limit of {most:,} MB.")
    return kept


def _size(value: Any) -> int:
    return len(str(value)) if isinstance(value, list) else 8


def _described(cursor: psycopg.Cursor[Any]) -> list[psycopg.Column]:
    """The columns of a result that had no row, which a stream does not keep."""
    cursor.pgresult = cursor.connection.pgconn.describe_prepared(b"")
    return [psycopg.Column(cursor, at) for at in range(cursor.pgresult.nfields)]


def _or_as_text(loader: Any) -> Any:
    """Python has no infinity, no year before 1 and no 24:00."""

    def load(self: Any, data: Any) -> Any:
        try:
            return loader.load(self, data)
        except psycopg.DataError:
            return bytes(data).decode()

    return type(loader.__name__, (loader,), {"load": load})


def _series(values: list[Any], oid: int) -> pl.Series:
    known = [value for value in values if value is not None]
    kind = psycopg.postgres.types.get(oid)
    if not known:
        plain = kind is not None and kind.oid == oid
        return pl.Series(
            values, dtype=_DTYPES.get(kind.name, pl.String) if kind and plain else pl.String
        )
    if isinstance(known[0], Decimal):
        return _numbers(values, known)
    if len(set(map(type, known))) == 1:
        with contextlib.suppress(TypeError, RuntimeError, pl.exceptions.PolarsError):
            return pl.Series(values)
    return pl.Series([None if value is None else str(value) for value in values])


def _numbers(values: list[Any], known: list[Decimal]) -> pl.Series:
    """Exact, unless they need over 38 digits or one is not a number."""
    if all(value.is_finite() for value in known):
        scale = max(-min(int(value.as_tuple().exponent) for value in known), 0)
        whole = max(max(value.adjusted() for value in known) + 1, 1)
        if scale + whole <= 38:
            exact = pl.Series(values, dtype=pl.Decimal(38, scale))
            return exact if scale else exact.cast(pl.Int64 if whole < 19 else pl.Int128)
    return pl.Series([None if value is None else float(value) for value in values])
