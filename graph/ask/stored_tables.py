"""The tables that are queried where they lie."""

from ...store.base.errors import InputError
from ...store.base.wording import listed
from ...tools.answers.queried_table import QueriedTable
from ...tools.sql.backends.backend import Backend
from ...tools.sql.backends.stored_table import StoredTable
from ...tools.sql.guard import SqlError


def database_table(
    backend: Backend, name: str, called: str, key: str | None, kind: type[StoredTable] = StoredTable
) -> QueriedTable:
    """`called` names it in messages. Raises InputError if it cannot be read."""
    try:
        table, schema = kind.of_database(backend, name, key), backend.schema(name)
    except SqlError as error:
        raise InputError(str(error), file=called) from None
    return QueriedTable(
        table,
        stored_reading(called, table),
        remarks=(schema.comment,) * bool(schema.comment),
        primary_key=schema.primary_key,
        foreign_keys=schema.foreign_keys,
    )


def stored_reading(name: str, table: StoredTable) -> str:
    columns = listed(table.fields, len(table.fields), 12)
    return f"Read {name} as a table of {table.size_text} ({columns})."
