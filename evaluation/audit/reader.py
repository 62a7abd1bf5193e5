"""Reading a run of `audit`."""

import math
from functools import cached_property
from typing import Any, NoReturn

import polars as pl
from pydantic import TypeAdapter

from ...graph.trace.reader import RunReader
from ...store.base.errors import InputError
from .audit import REPORT_FILE, RESULTS_FILE
from .report import Audit


class AuditReader(RunReader):
    @cached_property
    def audit(self) -> Audit | None:
        if (stored := self.folder.read_json(REPORT_FILE)) is None:
            return None
        # JSON holds null for a number that is not finite.
        unbounded = {"mean": math.nan, "low": -math.inf, "high": math.inf}
        gain = unbounded | {name: x for name, x in stored["gain"].items() if x is not None}
        return TypeAdapter(Audit).validate_python(stored | {"gain": gain})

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
