"""Reading a run of `predict` or `evaluate`."""

from contextlib import suppress
from functools import cached_property
from typing import Any

from ...store.base.errors import InputError
from ...store.files.database import Connection
from ..predict.stored_run import StoredRun
from . import replay
from .reader import RunReader
from .row_trace import row_result, trace_row
from .sources import Sources
from .sql_views import create_views
from .trace_types import RowResult, RowTrace


class PredictionReader(RunReader):
    @cached_property
    def run(self) -> StoredRun:
        return StoredRun(self.folder, self.memo)

    def summary(self) -> dict[str, Any]:
        return self.run.summary()

    def trace(self, row: int | None = None, id: object = None) -> RowResult:
        row = self.run.find(id) if row is None else int(row)
        record = self.run.record(row)
        if record["hard"][0] is not None:
            return trace_row(self.run, record, self.log)
        try:
            return trace_row(self.run, record, self.log, replay.four_steps(self.sources, row))
        except InputError as error:
            note = (
                "A quick run does not hold all of this row's four steps. They cannot be worked "
                f"out again, because {error}"
            )
            return row_result(self.run, record).model_copy(update={"note": note})

    def explained(self, trace: RowResult) -> RowResult:
        """With the columns that moved its result, if the model and the data are at hand."""
        if not isinstance(trace, RowTrace):
            return trace
        output = trace.classes.index(trace.written) if trace.classes else 0
        with suppress(InputError):
            reasons = replay.reasons(self.sources, trace.row, output)
            return trace.model_copy(update={"reasons": reasons})
        return trace

    @property
    def sources(self) -> Sources:
        return Sources(self.folder, self.memo)

    def define_tables(self, database: Connection) -> list[str]:
        views = create_views(database, self.run) if self.run.parts else []
        return views + super().define_tables(database)
