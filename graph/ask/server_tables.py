"""Opening a database on a server, which is a source by itself."""

from datetime import date
from typing import Any

from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice
from ...store.base.wording import counted, listed, option_name
from ...store.files.manifest import digest
from ...tools.answers.table_set import TableSet
from ...tools.sql.guard import SqlError, no_table
from .given import STANDS_ALONE, GivenSource
from .stored_tables import database_table


def open_server(
    source: GivenSource, listener: Listener, today: date | None, sql: str | None
) -> tuple[TableSet, dict[str, Any]]:
    """Its tables or, with `sql`, those that this names; and an identity, with no password."""
    text = source.text
    given = {"also": source.also, "reference": source.reference, "corrections": text.corrections}
    given |= {"key": text.key, "merge": text.merge, "text_column": text.text_column}
    for name, value in given.items():
        if not (value is None or (isinstance(value, list | tuple) and not value)):
            raise InputError(f"{STANDS_ALONE} {option_name(name)} cannot be used with it.")
    try:
        from ...tools.sql.backends.postgres.backend import PostgresBackend, PostgresTable
        from ...tools.sql.backends.postgres.guard import check
    except ImportError as error:
        told = f"PostgreSQL needs an extra ({error}). In a clone: pip install '.[postgres]'"
        raise InputError(told) from None
    try:
        backend = PostgresBackend(source.data.strip(), today)
        identity, names = backend.server.identity, list(backend.relations)
        called = f"the PostgreSQL database {identity['database']!r}"
        if not names:
            raise InputError(f"There is no table in {called} that {identity['user']!r} may read.")
        if sql is not None:
            names = [*check(sql, backend.names).tables] or names[:1]
        elif (chosen := source.options.table) is not None:
            if chosen not in names:
                raise no_table(chosen, names)
            names = [chosen]
    except SqlError as error:
        raise InputError(str(error)) from None
    tables = {}
    for name in names:
        try:
            tables[name] = database_table(backend, name, name, None, PostgresTable)
        except InputError as error:
            if len(names) == 1 or sql is not None or error.file is None:
                raise
            listener(Notice(f"The table {name!r} was left out. {error}", "warning"))
    if not tables:
        raise InputError(f"None of the tables in {called} can be read.")
    sizes = listed((f"{n} ({q.table.size_text})" for n, q in tables.items()), len(tables), 12)
    reading = f"Opened {counted(len(tables), 'table')} of {called}: {sizes}."
    return TableSet(tables, reading=reading, today=today), {"table": digest(identity)}
