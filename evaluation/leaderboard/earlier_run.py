"""Matching a labelled table to a run that predicted its rows, perhaps before the labels came."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ...graph.predict.stored_run import part_name
from ...store.base.errors import InputError
from ...store.runs.run_folder import RunFolder
from .outcomes import RECORD_COLUMNS


@dataclass(frozen=True)
class EarlierRun:
    folder: RunFolder
    table: str
    """The labelled table's name, for messages."""

    def finished_rows(self) -> int:
        """How many rows are finished, counting from the first and up to any gap."""
        rows = 0
        for name, path in self.folder.parts().items():
            if name == part_name(rows):
                rows += len(self.folder.read_frame(path, ["row"]))
        if not rows:
            raise InputError(f"The run {self.folder.path} has no finished rows yet.")
        return rows

    def swap(self, record: pl.DataFrame) -> pl.DataFrame:
        """The run's record of the same rows, which are known by the pool's predictions."""
        path = self.folder.parts()[part_name(record["row"][0])]
        stored = self.folder.read_frame(path, RECORD_COLUMNS).head(len(record))
        now, then = record["pool"].to_numpy(), stored["pool"].to_numpy()
        same = np.isclose(now, then, rtol=1e-4, atol=1e-4 * float(then.std())).all(axis=1)
        if not same.all():
            raise InputError(
                f"Row {record['row'][int(same.argmin())]} of {self.table} is not that row of the "
                f"run {self.folder.path}. Give the rows that the run predicted, in the same order, "
                "or just their ids and labels."
            )
        return stored
