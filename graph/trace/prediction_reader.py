"""Reading a run of `predict` or `evaluate`."""

from functools import cached_property
from typing import Any

from ...store.files.database import Connection
from ..predict.stored_run import StoredRun
from .reader import RunReader
from .row_trace import trace_row
from .sql_views import create_views
from .trace_types import RowTrace


class PredictionReader(RunReader):
    @cached_property
    def run(self) -> StoredRun:
        return StoredRun(self.folder, self.memo)

    def summary(self) -> dict[str, Any]:
        return self.run.summary()

    def trace(self, row: int | None = None, id: object = None) -> RowTrace:
        return trace_row(self.run, self.run.find(id) if row is None else int(row), self.log)

    def define_tables(self, database: Connection) -> list[str]:
        views = create_views(database, self.run) if self.run.parts else []
        return views + super().define_tables(database)
