"""Opening what `ask` was given: text to build a table from, a built table, or any other table."""

from dataclasses import dataclass, replace
from typing import Any

from ...agents.llm.client import Client
from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice
from ...store.base.wording import option_name
from ...store.files.manifest import digest
from ...store.runs.run_folder import RunFolder
from ...store.tables.names import find_column
from ...store.tables.source import open_table
from ...store.text.built_table import BuiltTable, read_beside
from ...store.text.documents import as_paths, is_table
from ...tools.answers.queried_table import QueriedTable
from ...tools.extraction.corrections import correct, read_corrections
from .extraction import TablePlan, build_table
from .job import TextOptions, plan_identity
from .plain_table import plain_table, size_of, with_index, with_nested_columns


@dataclass(frozen=True)
class OpenedSource:
    """A source that has been read, and its identity for a run."""

    content: QueriedTable | TablePlan
    identity: dict[str, Any]

    async def queried(self, folder: RunFolder, client: Client, listener: Listener) -> QueriedTable:
        queried = self.content
        if isinstance(queried, TablePlan):
            built = await build_table(queried, client, listener)
            reading = f"Read {built.about.reading}, and built a table of {size_of(built.frame)}."
            kept = queried.corpus.kept
            queried = QueriedTable.of_built(
                built, reading, private=[] if kept is None else kept.columns
            )
        if queried.built is not None:
            queried.built.keep_in(folder)
            queried.built.check_read()
        return queried


def open_source(source: TextOptions, listener: Listener) -> OpenedSource:
    built = isinstance(source.data, BuiltTable)
    if not built and (source.text_column is not None or not is_table(source.data)):
        plan = source.plan(listener)
        return OpenedSource(plan, plan_identity(plan))
    building = {name: getattr(source, name) for name in ("columns", "id", "keep", "limit")}
    building["drop_unsupported"] = source.extraction.drop_unsupported or None
    for name, value in building.items():
        if value not in (None, (), []):
            raise InputError(
                f"{option_name(name)} is for building a table from text, and the source is a "
                f"table. To build one from a column of it, add {option_name('text_column')}."
            )
    if built:
        return _built(source, source.data, "a table", listener)
    paths = as_paths(source.data) or []
    if len(paths) > 1:
        raise InputError("A question is asked of one table. Join the files first.")
    opened = open_table(paths[0] if paths else with_index(source.data), source.options, listener)
    beside, intact = (read_beside(paths[0]) if paths else None) or (None, False)
    if beside is not None and intact:
        return _built(source, beside, f"{opened.name} as a table", listener)
    if source.corrections is not None:
        raise InputError(
            f"{option_name('corrections')} is for a table as `tabulate` wrote it, unlike "
            f"{opened.name}.",
            file=opened.name,
        )
    if beside is not None:
        text = f"{opened.name} has changed since it was built, so its passages are not shown."
        listener(Notice(text, "warning", file=opened.name))
    queried = plain_table(source.key, opened.read(), beside, listener)
    whole = with_nested_columns(paths[0] if paths else source.data, queried.written)
    return OpenedSource(replace(queried, written=whole), {"table": opened.fingerprint()})


def _built(source: TextOptions, built: BuiltTable, name: str, listener: Listener) -> OpenedSource:
    identity = {"table": digest(built.frame.write_json())}
    if source.corrections is not None:
        corrections = read_corrections(source.corrections, source.options, listener)
        built = correct(built, corrections, listener)
    key = source.key and find_column(source.key, built.frame.columns, "The table")
    reading = f"Read {name} of {size_of(built.frame)}, built from {built.about.reading}."
    return OpenedSource(QueriedTable.of_built(replace(built, usage=None), reading, key), identity)
