"""The tables that one run has built or judged, each in a folder of its own."""

from ..runs.run_folder import RunFolder
from .built_table import FIRST_IN_A_RUN, BuiltTable, read_run_table

_NAMES = "tables.json"


def table_folders(run: RunFolder) -> dict[str, str | None]:
    """Each folder, with the name by which queries know its table, if the run has noted that."""
    names = run.read_json(_NAMES) or [None]
    return {FIRST_IN_A_RUN + f"_{at}" * (at > 1): name for at, name in enumerate(names, 1)}


def reserve_table_folder(run: RunFolder, name: str) -> str:
    if name not in (names := run.read_json(_NAMES) or []):
        run.write_json(_NAMES, [*names, name])
    return next(folder for folder, own in table_folders(run).items() if own == name)


def read_run_tables(run: RunFolder) -> dict[str, BuiltTable]:
    """By their folders."""
    tables = {folder: read_run_table(run, folder) for folder in table_folders(run)}
    return {folder: table for folder, table in tables.items() if table is not None}
