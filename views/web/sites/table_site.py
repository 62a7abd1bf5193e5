"""A `tabulate` run in the viewer, and what the other runs on text share with it."""

from functools import cached_property
from typing import Any, TypeVar

from ....graph.trace.question_readers import TableReader
from ..listing import Listing
from ..site import Extent, Site
from .table_rows import TableRows

Reader = TypeVar("Reader", bound=TableReader)


class TableSite(Site[Reader]):
    template = "tabulate.html"

    @cached_property
    def table(self) -> TableRows | None:
        return None if self.reader.table is None else TableRows(self.reader)

    def holds(self, with_features: bool) -> str:
        return "It holds table cells, source text and prompts."

    def extent(self) -> Extent:
        table = self.reader.table
        read_nothing = table is not None and not len(table) and not table.complete
        return Extent(self.ended_with("table") and not read_nothing, gaps=self.gaps())

    def gaps(self) -> list[str]:
        return [] if self.reader.table is None else self.reader.table.gaps()

    def overview(self) -> dict[str, Any]:
        return {"built": self.table.summary() if self.table else None}

    def own_listings(self) -> list[Listing[Any]]:
        return [self.table] if self.table else []
