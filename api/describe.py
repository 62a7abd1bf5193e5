"""How `ask` reads a source, with no LLM."""

import asyncio
from typing import Any

from ..graph.ask.given import GivenSource
from ..graph.ask.sources import open_source
from ..store.base.errors import InputError
from ..store.base.events import Event, Notice
from ..store.base.settings import with_keywords
from ..store.tables.options import ReadOptions
from ..tools.answers.description import SourceDescription
from ..tools.answers.table_set import TableSet
from .blocking import blocking


def describe_source(source: Any, reading: ReadOptions) -> SourceDescription:
    heard: list[Event] = []
    opened = open_source(GivenSource(source, options=reading), heard.append)
    if not isinstance(opened.content, TableSet):
        raise InputError(f"{opened.reading} That is text; describe takes tables.")
    with opened.content as tables:
        return SourceDescription.of(tables, (e for e in heard if isinstance(e, Notice)))


@with_keywords
async def adescribe(source: Any, *, reading: ReadOptions) -> SourceDescription:
    """How a source is read: its tables, columns, types and notes, and all that was skipped.

    Args:
        source: A table, a workbook, a database, a folder of tables, or a mapping to tables.
        {settings}

    Example:
        >>> [column.name for column in describe("sales.xlsx").tables[0].columns]
    """
    return await asyncio.to_thread(describe_source, source, reading)


describe = blocking(adescribe)
