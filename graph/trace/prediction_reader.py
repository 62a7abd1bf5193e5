"""Reading a run of `predict` or `evaluate`."""

from typing import Any

from ...store.files.database import Connection
from ..predict.stored_run import StoredRun
from .reader import RunReader
from .row_trace import trace_row
from .sql_views import create_views
from .trace_types import RowTrace


class PredictionReader(RunReader):
    def summary(self) -> dict[str, Any]:
        return StoredRun(self.folder).summary()

    def trace(self, row: int | None = None, id: object = None) -> RowTrace:
        run = StoredRun(self.folder)
        return trace_row(run, run.find(id) if row is None else int(row))

    def define_tables(self, database: Connection) -> list[str]:
        views = create_views(database, StoredRun(self.folder)) if self.folder.parts() else []
        return views + super().define_tables(database)
