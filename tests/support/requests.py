import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

import duckdb

from tabthink.graph.ask.given import GivenSource
from tabthink.graph.ask.sources import open_source
from tabthink.tools.answers.queried_table import QueriedTable
from tabthink.tools.answers.table_set import TableSet
from tabthink.tools.sql.table import Table


def tables_of(frame, key=None):
    return TableSet.of(QueriedTable(Table(frame, key), ""))


def run_on(frame, request):
    with tables_of(frame) as tables:
        return tables.run_request(request)


def opened(path, listener=lambda _: None, **given):
    """The tables of a source, as `ask` has them."""
    return open_source(GivenSource(Path(path), **given), listener, today=date(2024, 2, 29)).content


def sqlite_file(script, path="t.sqlite"):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


def duckdb_file(script, path="t.duckdb"):
    with duckdb.connect(str(path)) as database:
        database.execute(script)
    return path
