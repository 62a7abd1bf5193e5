"""Reading a run of `predict` or `evaluate`."""

from contextlib import suppress
from functools import cached_property
from typing import Any

from ...store.base.errors import InputError
from ...store.files.database import Connection
from ..predict.quick import QUICK
from ..predict.stored_run import StoredRun
from . import replay
from .reader import RunReader
from .row_trace import trace_row
from .sources import Sources
from .sql_views import create_views
from .trace_types import RowTrace


class PredictionReader(RunReader):
    @cached_property
    def run(self) -> StoredRun:
        return StoredRun(self.folder, self.memo)

    def summary(self) -> dict[str, Any]:
        return self.run.summary()

    def trace(self, row: int | None = None, id: object = None) -> RowTrace:
        record = self.run.record(self.run.find(id) if row is None else int(row))
        if record["decided_by"] != QUICK and record["hard"] is not None:
            return trace_row(self.run, record, self.log)
        try:
            full = replay.four_steps(self.sources, record["row"])
        except InputError as error:
            raise InputError(
                f"Row {record['row']} took the quick path, so the run does not hold all of its "
                f"four steps. They cannot be worked out again, because {error}"
            ) from error
        if record["decided_by"] != QUICK:
            return trace_row(self.run, full, self.log)
        quick = {name: record[name] for name in ("decided", "values", "decided_by")}
        used = zip(self.run.model.names, record["model_weights"], strict=True)
        first_stage = {name: weight for name, weight in used if weight}
        trace = trace_row(self.run, full | quick, self.log)
        return trace.model_copy(update={"path": "quick", "first_stage": first_stage})

    def explained(self, trace: RowTrace) -> RowTrace:
        """With the columns that moved its result, if the model and the data are at hand."""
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
