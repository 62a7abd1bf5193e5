"""`tabulate`: from text to a typed table, with the passage behind every cell."""

from dataclasses import replace
from typing import Any

from ..agents.llm.settings import LLM
from ..agents.llm.tokens import CostCounter, Estimate
from ..agents.questions.settings import TextSettings
from ..graph.ask.column_filling import ColumnFiller
from ..graph.ask.earlier_runs import continuing, foreseen
from ..graph.ask.extraction import TablePlan, build_table
from ..graph.ask.given import GivenSource
from ..graph.llm_job import Job, default_llm, required
from ..store.base.events import Notice, warn
from ..store.base.settings import with_keywords
from ..store.files.atomic import PathLike
from ..store.tables.options import ReadOptions
from ..store.text.built_table import BuiltTable, check_table_and_folder, named_values
from .blocking import blocking


@with_keywords
async def atabulate(
    source: Any = None,
    *,
    llm: LLM | None = None,
    text: TextSettings,
    reading: ReadOptions,
    out: PathLike | None = None,
    run: PathLike | None = None,
) -> BuiltTable:
    """Have an LLM build a table from text, with the passage behind every cell.

    Args:
        source: A text, a list of texts, a mapping from id to text, a path, a list of paths, or a
            table with `text_column`.
        llm: By default, the one that TABTHINK_LLM names.
        {settings}
        out: Where to write the table.
        run: The run folder, from which the same call resumes.

    Example:
        table = tabulate("notes/", llm=LLM("gpt-4o-mini"), columns={"name": str, "age": int})
        table.frame
    """
    given = GivenSource(source, text, reading)
    built = await tabulate_source(given, Job(required(llm or default_llm()), run, warn), out)
    if built.has_losses:
        warn(Notice(built.gaps()[0], "warning"))
    if left_out := built.left_out():
        warn(Notice(f"Left out {named_values(left_out)}.", "warning"))
    return built


tabulate = blocking(atabulate)


async def tabulate_source(
    source: GivenSource, job: Job, out: PathLike | None = None, *, escape: bool = True
) -> BuiltTable:
    plan = _plan(source, job, out)
    details: dict[str, Any] = {"source": plan.corpus.reading, "out": out and str(out)}
    details["chunks"] = sum(1 for _ in plan.pieces())
    async with continuing(job, "tabulate", plan.identity(), plan, details) as (folder, client):
        table = await build_table(plan, client, job.listener, ColumnFiller(folder))
        table.keep_in(folder)
        table.check_read()
    table = replace(table, run=folder.path, usage=client.usage)
    if out is not None:
        table.save(out, escape=escape, listener=job.listener)
    return table


def estimate_table(source: GivenSource, job: Job, out: PathLike | None = None) -> Estimate:
    plan = _plan(source, job, out)
    counts = {
        "texts": len(plan.documents),
        "chunks": sum(1 for _ in plan.pieces()),
    }
    journal, _, filler = foreseen(job, "tabulate", plan.identity(), plan)
    counter = CostCounter(job.llm, journal)
    for prompt in plan.requests(filler):
        counter.add(prompt)
    return counter.result(counts)


def _plan(source: GivenSource, job: Job, out: PathLike | None) -> TablePlan:
    plan = source.plan(job.listener).under(job.llm)
    if out is not None:
        check_table_and_folder(out, [*source.inputs(), *plan.corpus.paths])
    return plan
