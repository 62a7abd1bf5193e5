"""The rows decided so far of a batch that waits for an LLM. A draft is shown, and never reused."""

import asyncio
from contextlib import suppress
from pathlib import Path

import polars as pl

from ...store.base.errors import InputError
from ...store.runs.run_folder import RunFolder

_FOLDER = "drafts"
_SECONDS_BETWEEN_WRITES = 1.0


class Draft:
    def __init__(self, folder: RunFolder | None, name: str) -> None:
        self._folder, self._name = folder, name
        self._records: list[pl.DataFrame] = []
        self._due: asyncio.TimerHandle | None = None

    def add(self, record: pl.DataFrame) -> None:
        self._records.append(record)
        self._due = self._due or asyncio.get_running_loop().call_later(
            _SECONDS_BETWEEN_WRITES if len(self._records) > 1 else 0, self.write
        )

    def frame(self) -> pl.DataFrame:
        return pl.concat(self._records).sort("row").rechunk()

    def write(self) -> None:
        self.close()
        with suppress(InputError):  # A full disk is for the finished part to report.
            if self._folder and self._records:
                rows = self.frame()
                # A resumed run has not undone the rows that it has yet to decide again.
                if earlier := drafts(self._folder).get(self._name):
                    with suppress(InputError, pl.exceptions.PolarsError):
                        others = self._folder.read_frame(earlier).join(rows, "row", "anti")
                        rows = pl.concat([rows, others]).sort("row")
                self._folder.write_frame(f"{_FOLDER}/{self._name}.parquet", rows)

    def close(self) -> None:
        if self._due:
            self._due.cancel()
        self._due = None


def drafts(folder: RunFolder) -> dict[str, Path]:
    return {path.stem: path for path in (folder.path / _FOLDER).glob("[!.]*.parquet")}


def discard_draft(folder: RunFolder, name: str) -> None:
    with suppress(OSError):
        (folder.path / _FOLDER / f"{name}.parquet").unlink()
