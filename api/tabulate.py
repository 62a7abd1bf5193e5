"""`tabulate`: from text to a typed table, with the passage behind every cell."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..agents.llm.settings import LLM
from ..agents.llm.tokens import Estimate
from ..agents.questions.settings import Extraction, RowPer
from ..graph.ask.extraction import TablePlan, build_table
from ..graph.ask.job import TextOptions, plan_identity
from ..graph.llm_job import Job, default_llm, required
from ..store.base.events import Notice, warn
from ..store.base.settings import document
from ..store.files.atomic import PathLike
from ..store.tables.options import DateOrder, DecimalMark, ReadOptions
from ..store.text.built_table import BuiltTable, check_table_and_folder
from ..store.text.columns import ColumnsLike
from .blocking import blocking


async def atabulate(
    source: Any = None,
    *,
    llm: LLM | None = None,
    recall: str | None = None,
    columns: ColumnsLike | None = None,
    key: str | None = None,
    text_column: str | None = None,
    id: str | None = None,
    keep: Sequence[str] = (),
    corrections: Any = None,
    limit: int | None = None,
    row_per: RowPer | None = None,
    rows_are: str | None = None,
    merge: Sequence[str] = (),
    chunk_size: int = Extraction.chunk_size,
    small_model: bool = False,
    drop_unsupported: bool = False,
    sheet: str | None = None,
    table: str | None = None,
    decimal: DecimalMark | None = None,
    date_order: DateOrder | None = None,
    encoding: str | None = None,
    header: bool = True,
    out: PathLike | None = None,
    run: PathLike | None = None,
) -> BuiltTable:
    """Have an LLM build a table from text, with the passage behind every cell.

    Args:
        source: A text, a list of texts, a mapping from id to text, a path, a list of paths, or a
            table with `text_column`.
        llm: By default, the one that TABTHINK_LLM names.
        recall: In place of a source, a topic whose rows come from the LLM's own knowledge.
        columns: Each name's type, as in {"name": str, "age": int}. By default the LLM chooses.
        key: The column that names a row. Mentions of one key become one row.
        text_column: The column of a source table that holds the texts.
        id: The column of a source table that names each text.
        keep: Columns of a source table to copy.
        corrections: A table of cells to set by hand.
        limit: Read only so many texts.
        row_per: "text" or "paragraph", if each gives exactly one row.
        rows_are: What one row is, as in "an incident".
        merge: Columns in which the LLM groups the spellings of one thing.
        chunk_size: The most characters of text in one request.
        small_model: Use short prompts and narrow schemas.
        drop_unsupported: Leave out a value that nothing in the text supports.
        {settings}
        out: Where to write the table.
        run: The run folder, from which the same call resumes.

    Example:
        table = tabulate("notes/", llm=LLM("gpt-4o-mini"), columns={"name": str, "age": int})
        table.frame
    """
    given = TextOptions.of(source, **locals())
    built = await tabulate_source(given, Job(required(llm or default_llm()), run, warn), out)
    if built.about.failures or built.about.unreadable:
        warn(Notice(built.gaps()[0], "warning"))
    return built


document(atabulate, ReadOptions)
tabulate = blocking(atabulate)


async def tabulate_source(
    source: TextOptions, job: Job, out: PathLike | None = None, *, escape: bool = True
) -> BuiltTable:
    plan = _plan(source, job, out)
    details: dict[str, Any] = {"source": plan.corpus.reading, "out": out and str(out)}
    details["chunks"] = sum(1 for _ in plan.pieces())
    async with job.start("tabulate", plan_identity(plan), details) as (folder, client):
        table = await build_table(plan, client, job.listener)
        table.keep_in(folder)
        table.check_read()
    table = replace(table, run=folder.path, usage=client.usage)
    if out is not None:
        table.save(out, escape=escape, listener=job.listener)
    return table


def estimate_table(source: TextOptions, job: Job, out: PathLike | None = None) -> Estimate:
    plan = _plan(source, job, out)
    counts = {
        "texts": len(plan.documents),
        "chunks": sum(1 for _ in plan.pieces()),
    }
    return job.estimate("tabulate", plan_identity(plan), plan.requests(), counts)


def _plan(source: TextOptions, job: Job, out: PathLike | None) -> TablePlan:
    plan = source.plan(job.listener)
    if out is not None:
        check_table_and_folder(out, [*source.inputs(), *plan.corpus.paths])
    return plan
