"""`tabthink trace`: one question to a run."""

from pathlib import Path

from ..graph.trace.database import export_run, query_run
from ..store.base.errors import InputError
from ..store.runs.run_folder import RunFolder, open_run
from .kinds import read_run


def trace(
    path: Path, row: int | None, key: str | None, sql: str | None, export: Path | None
) -> tuple[RunFolder, object]:
    """The run, and a row's trace, a query's frame, the tables exported, or else its reader."""
    if sum(value is not None for value in (row, key, sql, export)) > 1:
        raise InputError("Give only one of --row, --id, --sql and --export.")
    reader = read_run(folder := open_run(path.expanduser()))
    if sql is not None:
        return folder, query_run(reader, sql)
    if export is not None:
        return folder, {"exported": str(export), "tables": export_run(reader, export.expanduser())}
    if row is None and key is None:
        return folder, reader
    return folder, reader.explained(reader.trace(row, key))
