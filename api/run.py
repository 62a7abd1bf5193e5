"""A stored run, for Python."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from ..graph.trace.database import export_run, query_run
from ..graph.trace.trace_types import RowResult, RowTrace
from ..store.base.errors import InputError
from ..store.files.atomic import PathLike
from ..store.files.memo import Memo
from ..store.runs import run_folder
from .kinds import read_run

if TYPE_CHECKING:
    import pandas as pd

    from ..graph.trace.question_readers import QueryTrace


class Trace(RowTrace):
    def _repr_html_(self) -> str:
        from ..views.web.notebook import trace_html

        return trace_html(self)


class Run:
    """A run folder, finished or still being written."""

    def __init__(self, folder: run_folder.RunFolder, memo: Memo | None = None) -> None:
        self._folder, self._memo = folder, memo

    @property
    def path(self) -> Path:
        return self._folder.path

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def summary(self) -> dict[str, Any]:
        """What `tabthink trace RUN --json` prints."""
        return read_run(self._folder).to_json()

    def trace(
        self, row: int | None = None, *, id: object = None
    ) -> "Trace | RowResult | QueryTrace[Any]":
        """The steps behind one row or question, given by its number from 0 or by its id."""
        if (row is None) == (id is None):
            raise InputError("Give either a row number or an id.")
        found = read_run(self._folder, self._memo).trace(row, id)
        return Trace(**dict(found)) if isinstance(found, RowTrace) else found

    def sql(self, query: str) -> "pd.DataFrame":
        """Query the run's views, such as `results`, `steps` and `calls`."""
        result = query_run(read_run(self._folder), query)
        return result.cast({pl.Int128: pl.Float64}).to_pandas()  # pandas has no such integer.

    def export(self, path: PathLike) -> list[str]:
        """Write the run's views as the tables of one DuckDB file, and return their names."""
        return export_run(read_run(self._folder), Path(path).expanduser())


def open_run(path: PathLike) -> Run:
    """Open the run folder at `path` for reading, whichever command wrote it.

    Example:
        run = open_run("run")
        run.trace(17)
        run.sql("from results where hard")
    """
    return Run(run_folder.open_run(Path(path).expanduser()))
