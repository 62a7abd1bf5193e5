"""A stored run, for `tabthink trace` and for Python."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from ..graph.row_trace import trace_row
from ..graph.run_database import export_run, query_run
from ..graph.stored_run import StoredRun
from ..graph.trace_types import RowTrace
from ..store import run_folder
from ..store.atomic import PathLike
from ..store.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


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
        run = StoredRun(self._folder)
        chosen = run.mean_model_weights()
        return {
            "kind": self._folder.kind,
            **run.overview(),
            "target": run.model.target.name,
            "metric": run.model.metric,
            "models": [
                member.model_dump() | {"weight": weight, "mean_weight": mean}
                for member, weight, mean in zip(
                    run.model.members, run.model.strengths.weights, chosen, strict=True
                )
            ],
            "strengths": run.model.strengths.model_dump(exclude={"weights"}),
        }

    def trace(self, row: int | None = None, *, id: object = None) -> Trace:
        """The steps behind one row, given by its number from 0 or by its id."""
        if (row is None) == (id is None):
            raise InputError("Give either a row number or an id.")
        run = StoredRun(self._folder)
        return Trace(**dict(trace_row(run, run.find(id) if row is None else int(row))))

    def sql(self, query: str) -> "pd.DataFrame":
        """Query the views `results`, `predictions`, `neighbors`, `steps` and `calls`."""
        return self._query(query).to_pandas()

    def export(self, path: PathLike) -> list[str]:
        """Write those views as the tables of one DuckDB file, and return their names."""
        return export_run(self._folder, path, {})

    def _query(self, query: str) -> pl.DataFrame:
        return query_run(self._folder, query, {})


def open_run(path: PathLike) -> Run:
    """Open a run folder for reading."""
    return Run(run_folder.open_run(path))
