"""A `tabulate` run in the viewer, and what the other runs on text share with it."""

from functools import cached_property
from typing import Any, TypeVar

import polars as pl

from ....graph.trace.question_readers import TableReader
from ..listing import Listing
from ..site import RunStatus, Site
from .table_rows import TableRows

Reader = TypeVar("Reader", bound=TableReader)


class TableSite(Site[Reader]):
    template = "tabulate.html"

    @cached_property
    def table(self) -> TableRows | None:
        return None if self.reader.table is None else TableRows(self.reader)

    def holds(self, with_features: bool) -> str:
        return "It holds table cells, source text and prompts."

    def status(self) -> RunStatus:
        if self.ended_with("table"):
            return RunStatus(finished=True)
        read = self.reader.log.index().filter(pl.col("cause").is_null(), step="extract_rows")
        done, total = read["key"].n_unique(), self.folder.details.get("chunks")
        # A chunk that is too long is read in halves, so there can be more replies than chunks.
        return RunStatus(False, min(done, total or done), total, "chunks")

    def overview(self) -> dict[str, Any]:
        return {"built": self.table.summary() if self.table else None}

    def own_listings(self) -> list[Listing[Any]]:
        return [self.table] if self.table else []
