"""Going on from the run that judged a source before it had its latest rows."""

import shutil
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl

from ...agents.llm.client import Client
from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice
from ...store.runs.identity import Identity, differences
from ...store.runs.journal import Journal
from ...store.runs.run_folder import RunFolder, find_run
from ...store.text.built_table import glance_at
from ...tools.answers.table_set import TableSet
from ...tools.answers.widening import free_text_columns
from ...tools.extraction.plans import Plans
from ..llm_job import Job
from .column_filling import FINDINGS, ColumnFiller
from .extraction import TablePlan

Content = TableSet | TablePlan
LEARNED = "learned"
_CONTENT = {"table", "text"}


@asynccontextmanager
async def continuing(
    job: Job, kind: str, identity: Identity, content: Content, details: Mapping[str, Any]
) -> AsyncIterator[tuple[RunFolder, Client]]:
    """`job.start`, with what has been judged of the source before."""
    identity, plans = _identity_in(job, kind, identity, content)
    async with job.start(kind, identity, details) as (folder, client):
        if job.run is None and not client.usage.calls and not (folder.path / FINDINGS).exists():
            plans = _inherit(folder, content, job.listener)
        if plans is not None and kind == "ask":
            plans.write(folder)
        yield folder, client


def foreseen(
    job: Job, kind: str, identity: Identity, content: Content
) -> tuple[Journal, Plans, ColumnFiller]:
    """For a dry run: the replies, plans and judgements that `continuing` would start with."""
    identity, plans = _identity_in(job, kind, identity, content)
    journal = job.journal(kind, identity)
    folder = find_run(path := journal.path.parent)
    if job.run is None and not journal.usage.calls and not (path / FINDINGS).exists():
        whole = {**job.llm.identity(), **identity}
        folder, plans = _latest(path.parent, kind, whole, content) or (folder, None)
    return journal, plans or Plans.read(path), ColumnFiller(folder)


def _identity_in(
    job: Job, kind: str, identity: Identity, content: Content
) -> tuple[Identity, Plans | None]:
    """A folder that the user names may have judged the source with other rows, by these plans."""
    if job.run is not None and (earlier := find_run(job.run)) is not None:
        whole = {**job.llm.identity(), **identity}
        if differences(earlier.identity, whole) and (
            plans := _plans(earlier, kind, whole, content)
        ):
            return earlier.identity, plans
    return identity, None


def _inherit(folder: RunFolder, content: Content, listener: Listener) -> Plans | None:
    """A new run takes the judgements of the latest such run, and returns its plans."""
    if (found := _latest(folder.path.parent, folder.kind, folder.identity, content)) is None:
        return None
    earlier, plans = found
    for part in (FINDINGS, LEARNED):
        for kept in earlier.path.glob(f"{part}/[!.]*"):
            (folder.path / part).mkdir(exist_ok=True)
            shutil.copyfile(kept, folder.path / part / kept.name)
    listener(Notice(f"Texts that {earlier.path} has judged are not sent again."))
    return plans


def _latest(
    runs: Path, kind: str, identity: Identity, content: Content
) -> tuple[RunFolder, Plans] | None:
    for path in sorted(runs.glob(f"*/{FINDINGS}"), key=lambda path: -path.stat().st_mtime):
        with suppress(InputError):  # Another run's damage must not stop this one.
            earlier = find_run(path.parent)
            if earlier and (plans := _plans(earlier, kind, identity, content)):
                return earlier, plans
    return None


def _plans(earlier: RunFolder, kind: str, identity: Identity, content: Content) -> Plans | None:
    """Its plans, if it had the same settings and columns, and most of its texts are still there."""
    if earlier.kind != kind or not set(differences(earlier.identity, identity)) <= _CONTENT:
        return None
    if not (earlier.path / FINDINGS).is_dir() or (seen := glance_at(earlier)) is None:
        return None
    plans, (columns, texts) = Plans.read(earlier.path), seen

    def are_among(own: pl.Series) -> bool:
        return 2 * texts.is_in(own.filter(own.is_in(texts.implode())).implode()).sum() > len(texts)

    if isinstance(content, TablePlan):
        is_a_row = content.batched or (plans.layout is not None and plans.layout.row_per == "text")
        own = pl.Series([document.text for document in content.documents], dtype=pl.String)
        return plans if is_a_row and are_among(own) else None
    additions = [addition for plan in plans.questions.values() for addition in plan.additions]
    if len({addition.table for addition in additions}) != 1:
        return None
    for name, queried in content.tables.items():
        if set(queried.table.fields) == set(columns) and not queried.table.live:
            whole = queried.load_whole() if queried.load_whole else queried
            read = {a.text_column for a in additions} & set(free_text_columns(whole))
            if read and are_among(pl.concat(whole.table.frame[str(column)] for column in read)):
                for plan in plans.questions.values():  # The file may have another name.
                    plan.additions = [a.model_copy(update={"table": name}) for a in plan.additions]
                return plans
    return None
