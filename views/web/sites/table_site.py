"""A `tabulate` run in the viewer, and what the other runs on text share with it."""

from functools import cached_property
from typing import Any, TypeVar

from ....graph.trace.question_readers import TableReader
from ....store.text.run_tables import table_folders
from ..listing import Listing
from ..site import Extent, Site
from .table_rows import TableRows

Reader = TypeVar("Reader", bound=TableReader)


class TableSite(Site[Reader]):
    template = "tabulate.html"

    @cached_property
    def tables(self) -> list[TableRows]:
        named = table_folders(self.folder)
        return [TableRows(self.reader, folder, named.get(folder)) for folder in self.reader.tables]

    def holds(self, with_features: bool) -> str:
        return "It holds table cells, source text and prompts."

    def extent(self) -> Extent:
        table = self.reader.table
        read_nothing = table is not None and not len(table) and not table.complete
        return Extent(self.ended_with("table") and not read_nothing, gaps=self.reader.gaps())

    def overview(self) -> dict[str, Any]:
        return {"built": [table.summary() for table in self.tables]}

    def own_listings(self) -> list[Listing[Any]]:
        return [*self.tables]
