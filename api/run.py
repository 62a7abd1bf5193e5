"""A stored run, for `tabthink trace` and for Python."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from ..graph.predict.stored_run import StoredRun
from ..graph.trace.database import export_run, query_run
from ..graph.trace.row_trace import trace_row
from ..graph.trace.trace_types import RowTrace
from ..store.base.errors import InputError
from ..store.files.atomic import PathLike
from ..store.runs import run_folder

if TYPE_CHECKING:
    import pandas as pd

    from ..evaluation.suites.query_runs import QueryRun, QueryTrace


class Trace(RowTrace):
    def _repr_html_(self) -> str:
        from ..views.web.notebook import trace_html

        return trace_html(self)


class Run:
    """A run folder, finished or still being written."""

    def __init__(self, folder: run_folder.RunFolder) -> None:
        self._folder = folder

    @property
    def path(self) -> Path:
        return self._folder.path

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def summary(self) -> dict[str, Any]:
        """What `tabthink trace RUN --json` prints."""
        if (questions := self._query_run()) is not None:
            return questions.to_json()
        if self._folder.kind == "predict":
            return {"kind": "predict", **StoredRun(self._folder).summary()}
        from ..evaluation.audit.audit import REPORT_FILE

        report = self._folder.read_json(REPORT_FILE)
        return {"kind": "audit", "run": str(self.path), "report": report}

    def trace(self, row: int | None = None, *, id: object = None) -> "Trace | QueryTrace":
        """The steps behind one row or question, given by its number from 0 or by its id."""
        if (row is None) == (id is None):
            raise InputError("Give either a row number or an id.")
        if (questions := self._query_run()) is not None:
            return questions.trace(row, id)
        if self._folder.kind == "audit":
            raise InputError(
                "An audit keeps each row's outcome and calls, not its steps. See them with "
                "--sql 'from results' and --sql 'from calls', or with `tabthink view`."
            )
        run = StoredRun(self._folder)
        return Trace(**dict(trace_row(run, run.find(id) if row is None else int(row))))

    def sql(self, query: str) -> "pd.DataFrame":
        """Query the run's views, such as `results`, `steps` and `calls`."""
        return self._query(query).to_pandas()

    def export(self, path: PathLike) -> list[str]:
        """Write those views as the tables of one DuckDB file, and return their names."""
        return export_run(self._folder, Path(path).expanduser(), self._frames())

    def _query(self, query: str) -> pl.DataFrame:
        return query_run(self._folder, query, self._frames())

    def _frames(self) -> dict[str, pl.DataFrame]:
        if (questions := self._query_run()) is not None:
            return questions.frames()
        if self._folder.kind == "predict":
            return {}
        from ..evaluation.audit.audit import RESULTS_FILE

        path = self.path / RESULTS_FILE
        return {"results": self._folder.read_frame(path)} if path.exists() else {}

    def _query_run(self) -> "QueryRun | None":
        if self._folder.kind in ("predict", "audit"):
            return None
        from ..evaluation.suites.query_runs import QueryRun

        return QueryRun(self._folder)


def open_run(path: PathLike) -> Run:
    """Open a run folder for reading."""
    return Run(run_folder.open_run(Path(path).expanduser()))
