"""Going on from the run that judged a source before it had its latest rows."""

import shutil
from contextlib import suppress

import polars as pl

from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice
from ...store.runs.identity import Identity, differences
from ...store.runs.run_folder import RunFolder, find_run
from ...store.text.built_table import glance_at
from ...tools.answers.widening import free_text_columns
from ...tools.extraction.plans import Plans
from ..llm_job import Job
from .column_filling import FINDINGS
from .extraction import TablePlan
from .sources import OpenedSource

LEARNED = "learned"
_CONTENT = {"table", "text"}


def identity_in(job: Job, source: OpenedSource) -> tuple[Identity, Plans | None]:
    """A folder that the user names may have judged the source with other rows, by these plans."""
    identity = source.identity()
    if job.run is not None and (earlier := find_run(job.run)) is not None:
        whole = {**job.llm.identity(), **identity}
        if differences(earlier.identity, whole) and (plans := _plans(earlier, whole, source)):
            return earlier.identity, plans
    return identity, None


def inherit(folder: RunFolder, source: OpenedSource, listener: Listener) -> None:
    """A new run takes the columns' definitions, and the judgements, of the latest such run."""
    if (own := Plans.read(folder.path)).questions or own.layout:
        return
    judged = folder.path.parent.glob(f"*/{FINDINGS}")
    for path in sorted(judged, key=lambda path: -path.stat().st_mtime):
        with suppress(InputError):  # Another run's damage must not stop this one.
            earlier = find_run(path.parent)
            if earlier is None or earlier.path == folder.path:
                continue
            if (plans := _plans(earlier, folder.identity, source)) is not None:
                for kept in (*path.glob("[!.]*"), *earlier.path.glob(f"{LEARNED}/[!.]*")):
                    (folder.path / kept.parent.name).mkdir(exist_ok=True)
                    shutil.copyfile(kept, folder.path / kept.parent.name / kept.name)
                plans.write(folder)
                listener(Notice(f"Texts that {earlier.path} has judged are not sent again."))
                return


def _plans(earlier: RunFolder, identity: Identity, source: OpenedSource) -> Plans | None:
    """Its plans, if it had the same settings and columns, and most of its texts are still there."""
    if earlier.kind != "ask" or not set(differences(earlier.identity, identity)) <= _CONTENT:
        return None
    if not (earlier.path / FINDINGS).is_dir() or (seen := glance_at(earlier)) is None:
        return None
    plans, (columns, texts), content = Plans.read(earlier.path), seen, source.content

    def are_among(own: pl.Series) -> bool:
        return 2 * texts.is_in(own.filter(own.is_in(texts.implode())).implode()).sum() > len(texts)

    if isinstance(content, TablePlan):
        is_a_row = plans.layout is not None and plans.layout.row_per == "text"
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
