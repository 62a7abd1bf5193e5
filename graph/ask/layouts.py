"""Deciding the first table of some texts: as before, as the user says, or for the questions."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, cast

from ...agents.llm.client import Client
from ...agents.llm.prompt import Prompt
from ...agents.llm.settings import LLM
from ...agents.questions.settings import RowPer
from ...agents.questions.table_builder import propose_columns
from ...agents.questions.table_planner import plan_layout
from ...store.base.events import Listener, Notice
from ...store.runs.journal import Journal
from ...store.text.columns import SOURCE_ID, ColumnSpec
from ...tools.extraction.plans import Plans, RowLayout
from .column_filling import ColumnFiller
from .extraction import TablePlan, proposed_columns


def known_layout(plan: TablePlan, journal: Journal, llm: LLM) -> RowLayout | None:
    """One that takes no call: the run's own proposal, or the user's columns."""
    proposal = propose_columns(plan.documents, plan.settings.rows_are)
    call = journal.recall(proposal.key(llm))
    if call and not call.cause and (columns := proposal.read(call.key, call.reply).value):
        return _plain(plan, plan.without_kept(columns))
    return _plain(plan, plan.columns) if plan.columns else None


async def choose_layout(
    plan: TablePlan, questions: Sequence[str], client: Client, listener: Listener
) -> tuple[RowLayout, str | None]:
    """The LLM's layout for the questions, and its call. Without them, it proposes columns."""
    if questions and plan.settings.profile.adds_columns:
        reply = await client.ask(layout_request(plan, questions))
        if reply.value is not None and plan.without_kept(reply.value.columns):
            layout = _with_options(reply.value, plan)
            listener(Notice(layout.summary))
            return layout, reply.key
        listener(Notice("The LLM planned no usable table for the questions.", "warning"))
    return _plain(plan, await proposed_columns(plan, client, listener)), None


def rehearsed(
    plan: TablePlan,
    questions: Sequence[str],
    journal: Journal,
    plans: Plans,
    filler: ColumnFiller,
    llm: LLM,
) -> tuple[TablePlan, Iterable[Prompt[Any]]]:
    """For a dry run: the plan as far as it is known, and the requests that build its table."""
    if plan.topic:
        return plan, plan.requests()
    layout = plans.layout or known_layout(plan, journal, llm)
    if layout is not None:
        plan = laid_out(plan, layout)
    requests = plan.under(llm).requests(filler)
    if layout is None and questions and plan.settings.profile.adds_columns:
        return plan, chain([layout_request(plan, questions)], islice(requests, 1, None))
    return plan, requests


def _plain(plan: TablePlan, columns: tuple[ColumnSpec, ...]) -> RowLayout:
    return RowLayout(columns=columns, rows_are=plan.settings.rows_are, row_per=plan.row_per)


def layout_request(plan: TablePlan, questions: Sequence[str]) -> Prompt[RowLayout]:
    """The LLM is told what the options have settled."""
    settings, kept = plan.settings, () if plan.corpus.kept is None else plan.corpus.kept.columns
    named = [name for name in (plan.key, *plan.merge) if name and name not in kept]
    demands = [f"One row is {settings.rows_are}."] if settings.rows_are else []
    demands += [f"Each {settings.row_per} is exactly one row."] if settings.row_per else []
    demands += [f"The columns must include {', '.join(named)}."] if named else []
    demands += [f"The table already has {', '.join(kept)}: leave them out."] if kept else []
    return plan_layout(questions, plan.documents, demands)


def _with_options(layout: RowLayout, plan: TablePlan) -> RowLayout:
    """The LLM's layout, with the user's options in place of what they settle."""
    columns = plan.without_kept(layout.columns)
    names, row_per = {column.name for column in columns}, plan.settings.row_per or layout.row_per
    by_source = SOURCE_ID if row_per == "text" else None
    return RowLayout(
        columns=columns,
        rows_are=plan.settings.rows_are or layout.rows_are,
        row_per=row_per,
        key=layout.key if layout.key in names and not row_per else None,
        named_by=layout.named_by if layout.named_by in names else by_source,
        batched=row_per == "text",
    )


def laid_out(plan: TablePlan, layout: RowLayout) -> TablePlan:
    settings = replace(
        plan.settings,
        rows_are=layout.rows_are,
        row_per=cast(RowPer | None, layout.row_per),
        chunk_size=plan.settings.chunk_size or layout.chunk_size,
    )
    return replace(
        plan,
        columns=layout.columns,
        key=plan.key or layout.key,
        settings=settings,
        named_by=layout.named_by,
        batched=layout.batched or plan.batched,
    )
