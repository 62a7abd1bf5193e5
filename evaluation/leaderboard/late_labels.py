"""Labels that come after a run, as just an id and a label, matched to the run's rows."""

import numpy as np
import polars as pl

from ...graph.fit.model import Card
from ...graph.fit.training_data import has_column
from ...graph.predict.stored_run import StoredRun
from ...store.base.errors import InputError
from ...store.base.events import Listener
from ...store.base.wording import counted, quoted
from ...store.runs.run_folder import RunFolder
from ...store.tables.cells.keys import canonical_keys
from ...store.tables.raw import RawTable
from .labels import Truth


def match_to_run(
    table: RawTable, truth: Truth, card: Card, folder: RunFolder, listener: Listener
) -> Truth:
    """`truth` is of the rows of `table`; the result is of the run's, by their numbers."""
    run = StoredRun(folder).records(["row", "id"])
    column, ids = _key(table, card, run)
    given = pl.DataFrame({"key": canonical_keys(table.cells(column)), "label": truth.labels})
    given = given.with_row_index("place").filter(pl.col("label").is_not_nan())
    differs = pl.col("key").is_not_null() & (pl.col("label") != pl.col("label").first().over("key"))
    if len(twice := given.filter(differs)):
        text = f"{quoted(twice['key'][0])} has another label on an earlier {table.unit}."
        raise table.error(text, column, twice["place"][0])
    predicted = pl.DataFrame({"key": canonical_keys(ids), "row": run["row"]})
    matched = given.unique("key", keep="first", maintain_order=True).join(predicted, on="key")
    if not len(matched):
        raise table.error(f"no {column} with a label is in the run {folder.path}.", column)
    if len(shared := matched.filter(pl.col("key").is_duplicated())):
        raise table.error(
            f"several rows of the run have the {column} {quoted(shared['key'][0])}. Give the "
            "labels by the column `row` of the predictions instead.",
            column,
            shared["place"][0],
        )
    if len(unknown := given.join(predicted, on="key", how="anti")):
        where = table.places(unknown["place"].sort().to_numpy())
        text = f"left out {counted(len(unknown), 'label')} whose {column} is not in the run"
        listener(table.notice(f"{text} ({where}).", column))
    if len(matched) < len(run):
        text = f"labels for {len(matched):,} of the run's {len(run):,} rows; only those are scored."
        listener(table.notice(text, column))
    places = np.full(run["row"][-1] + 1, -1)
    places[matched["row"].to_numpy()] = matched["place"].to_numpy()
    return truth.take(places)


def _key(table: RawTable, card: Card, run: pl.DataFrame) -> tuple[str, pl.Series]:
    """The table's column that names a row, and the run's names for its rows."""
    named = card.id_column if run["id"].count() else None
    if (
        named is not None
        and has_column(table, named)
        and not (has_column(table, "row") and run["id"].drop_nulls().is_duplicated().any())
    ):
        return table.find(named), run["id"]
    if has_column(table, "row"):
        return table.find("row"), run["row"]
    keys = "`row`" if named is None else f"{quoted(named)} or `row`"
    raise InputError(
        f"{table.name} has neither the model's features nor a column {keys}, by which to match "
        "its labels to the run's predictions.",
        file=table.name,
        column=named,
    )
