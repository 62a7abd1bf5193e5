"""`tabthink trace`: one question to a run."""

from pathlib import Path

from ..store.base.errors import InputError
from .run import open_run


def trace(
    path: Path, row: int | None, key: str | None, sql: str | None, export: Path | None
) -> object:
    """A row's trace, a query's frame, the tables exported, or else the run's summary."""
    if sum(value is not None for value in (row, key, sql, export)) > 1:
        raise InputError("Give only one of --row, --id, --sql and --export.")
    run = open_run(path)
    if sql is not None:
        return run._query(sql)
    if export is not None:
        return {"exported": str(export), "tables": run.export(export)}
    if row is None and key is None:
        return run._query_run() or run.summary()
    return run.trace(row, id=key)
