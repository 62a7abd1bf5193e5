"""A table from the LLM's own knowledge, with no text behind it."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from ...agents.llm.client import Client
from ...agents.llm.prompt import Prompt
from ...agents.questions.table_builder import Row, TableBuilder
from ...store.base.errors import StoppedError
from ...store.base.events import Listener, Notice, Progress
from ...store.base.wording import counted, option_name
from ...store.text.built_table import CELL_COLUMNS, BuiltTable, TableMetadata
from ...store.text.columns import SOURCE_ID, ColumnSpec
from ...store.text.documents import Corpus, Document
from ...tools.extraction.assembly import same_value
from ...tools.extraction.cell_values import dtype_of
from ...tools.sql.literals import spelled

_MOST_ROWS, _ROWS_IN_A_CALL = 100, 25
_MEMORY = "memory"


def topic_corpus(topic: str, questions: Sequence[str] = ()) -> Corpus:
    """The topic stands in for a text, so that columns are proposed as for any other table."""
    facts = f"the facts that answer this: {' '.join(questions)}" if questions else "the usual facts"
    document = Document(_MEMORY, f"A list of {topic}, which gives for each {facts}")
    return Corpus([document], f"the LLM's memory of {topic!r}")


def recall_prompts(builder: TableBuilder, topic: str, limit: int | None) -> Iterator[Prompt[Any]]:
    """What a dry run counts: every page, with numbers for the names that earlier ones give."""
    most = limit or _MOST_ROWS
    for start in range(0, most, _ROWS_IN_A_CALL):
        known = [f"Name {number}" for number in range(start)]
        yield builder.recall(topic, min(_ROWS_IN_A_CALL, most - start), known)


async def recall_table(
    builder: TableBuilder,
    about: TableMetadata,
    limit: int | None,
    client: Client,
    listener: Listener,
) -> BuiltTable:
    """A page at a time, each told the names so far, until one is short or holds nothing new."""
    topic, key = about.recalled or "", about.key or builder.columns[0].name
    rows: dict[tuple[str, ...], tuple[Row, str]] = {}
    most, size = limit or _MOST_ROWS, _ROWS_IN_A_CALL
    while (wanted := min(size, most - len(rows))) > 0:
        listener(Progress("Recalling", len(rows), most, client.usage.brief()))
        known = [spelled(row[key]) for row, _ in rows.values()]
        reply = await client.ask(builder.recall(topic, wanted, known))
        if reply.too_long and wanted > 1:
            size = wanted // 2
            continue
        if reply.value is None:
            text = f"The LLM gave no usable rows ({(reply.detail or str(reply.cause)).rstrip('.')})"
            if not rows:
                raise StoppedError(f"{text}. Run it again, or try another {option_name('llm')}.")
            listener(Notice(f"{text} after the first {counted(len(rows), 'row')}.", "warning"))
            break
        for row in reply.value:
            # Without a key, rows that share a name may still be different things.
            keyed = about.key is not None and row[key] is not None
            identity = tuple(map(same_value, [row[key]] if keyed else row.values()))
            if len(rows) < most and any(value is not None for value in row.values()):
                rows.setdefault(identity, (row, reply.key))
        if len(reply.value) < wanted or len(rows) == len(known):
            break
    else:
        listener(Notice(f"Recalling stopped at {most:,} rows. {option_name('limit')} sets that."))
    return _table(list(rows.values()), builder.columns, about)


def _table(
    rows: Sequence[tuple[Row, str]], columns: Sequence[ColumnSpec], about: TableMetadata
) -> BuiltTable:
    ids = pl.Series(SOURCE_ID, [_MEMORY] * len(rows), pl.String)
    values = (pl.Series(c.name, [row[c.name] for row, _ in rows], dtype_of(c)) for c in columns)
    cells = [
        {"row": number, "column": c.name, "value": spelled(value), "mark": "recalled", "call": call}
        for number, (row, call) in enumerate(rows)
        for c in columns
        for value in (row[c.name] or () if c.many else [row[c.name]])
        if value is not None
    ]
    texts = pl.DataFrame(schema={SOURCE_ID: pl.String, "text": pl.String})
    return BuiltTable(pl.DataFrame([ids, *values]), pl.DataFrame(cells, CELL_COLUMNS), texts, about)
