"""How a source was read: its tables, their columns and notes, and all that was skipped."""

from collections.abc import Iterable
from typing import Any, Self

from pydantic import BaseModel

from ...store.base.events import Notice
from ..sql.table import SqlColumn, Table
from .queried_table import QueriedTable
from .table_set import TableSet


class DescribedColumn(BaseModel):
    name: str
    """As SQL has it."""
    type: str
    note: str = ""
    """Its unit, how its cells were read, or why it cannot be used."""
    withheld: bool = False
    """Whether its values are kept from the LLM."""

    @classmethod
    def of(cls, table: Table, field: SqlColumn) -> Self:
        notes = [field.description, field.refusal.text if field.refusal else ""]
        note, withheld = " ".join(filter(None, notes)), field.name in table.private
        return cls(name=field.sql_name, type=field.type, note=note, withheld=withheld)


class DescribedTable(BaseModel):
    name: str
    rows: int | None
    """None for a table of a database that was not counted."""
    range: str | None
    """Where it lies in its sheet or CSV."""
    columns: list[DescribedColumn]
    notes: list[str]
    """Its titles, units and footnotes."""
    reading: list[str]
    """What was skipped, set apart or assumed."""
    warnings: list[str]
    """What may be wrong. An answer repeats those that could change it."""

    @classmethod
    def of(cls, name: str, queried: QueriedTable) -> Self:
        table = queried.table
        fields = [own for field in table.fields.values() for own in field.family]
        return cls(
            name=name,
            rows=table.known_size,
            range=queried.range,
            columns=[DescribedColumn.of(table, field) for field in fields],
            notes=list(queried.table_notes),
            reading=_texts(n for n in queried.cautions if n.level == "note"),
            warnings=_texts(n for n in queried.cautions if n.level == "warning"),
        )


class SourceDescription(BaseModel):
    """What `describe` returns."""

    tables: list[DescribedTable]
    main: str | None
    """The table that is also called `data`."""
    skipped: list[str]
    """What was said of the source as a whole, such as the sheets that were left out."""

    @classmethod
    def of(cls, tables: TableSet, heard: Iterable[Notice]) -> Self:
        own = {notice for queried in tables.tables.values() for notice in queried.cautions}
        return cls(
            tables=[DescribedTable.of(*named) for named in (tables.tables | tables.totals).items()],
            main=tables.main,
            skipped=_texts(notice for notice in heard if notice not in own),
        )

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def _texts(notices: Iterable[Notice]) -> list[str]:
    return list(dict.fromkeys(notice.text for notice in notices))
