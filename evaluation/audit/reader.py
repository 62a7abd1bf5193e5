"""Reading a run of `audit`."""

from functools import cached_property
from typing import Any, NoReturn

import polars as pl

from ...graph.predict.llm_reasoning import REPORT_FILE
from ...graph.trace.reader import RunReader
from ...store.base.errors import InputError
from .audit import RESULTS_FILE
from .report import Audit


class AuditReader(RunReader):
    @cached_property
    def audit(self) -> Audit | None:
        stored = self.folder.read_json(REPORT_FILE)
        return None if stored is None else Audit.from_json(stored)

    def summary(self) -> dict[str, Any]:
        return {"report": self.audit and self.audit.to_json()}

    def trace(self, row: int | None = None, id: object = None) -> NoReturn:
        raise InputError(
            "An audit keeps each row's outcome and calls, not its steps. See them with the SQL "
            "'from results' and 'from calls', or with `tabthink view`."
        )

    def frames(self) -> dict[str, pl.DataFrame]:
        path = self.folder.path / RESULTS_FILE
        return {"results": self.folder.read_frame(path)} if path.exists() else {}
