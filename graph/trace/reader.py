"""What can be asked of any kind of run."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import polars as pl

from ...store.files.database import Connection
from ...store.files.memo import Memo
from ...store.runs.call_log import CallLog
from ...store.runs.journal import Usage, read_calls, total_usage
from ...store.runs.run_folder import RunFolder
from ...store.runs.status import Status, read_status


class RunReader(ABC):
    """A run as it stands. To follow it, make new readers with one `memo`: they read what is new."""

    def __init__(self, folder: RunFolder, memo: Memo | None = None) -> None:
        self.folder, self.memo = folder, memo or Memo()
        self.log = self.memo.get("log", None, lambda: CallLog(folder.path))

    def calls(self, keys: Iterable[str]) -> list[dict[str, Any]]:
        """Every attempt at these requests."""
        return self.log.attempts(keys).to_dicts()

    @cached_property
    def usage(self) -> Usage:
        return total_usage(self.folder.path)

    @cached_property
    def status(self) -> Status | None:
        return read_status(self.folder.path)

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """What `trace --json` prints after the run's kind, path and status."""

    @abstractmethod
    def trace(self, row: int | None = None, id: object = None) -> Any:
        """The steps behind one item, found by its number from 0 or else by its id."""

    def explained(self, trace: Any) -> Any:
        """A trace, with whatever takes more than the run itself to work out."""
        return trace

    def to_json(self) -> dict[str, Any]:
        status = self.status and self.status.model_dump(mode="json", exclude={"process"})
        head = {"kind": self.folder.kind, "run": str(self.folder.path), "status": status}
        return head | self.summary()

    def frames(self) -> dict[str, pl.DataFrame]:
        """What SQL can query besides `calls`."""
        return {}

    def define_tables(self, database: Connection) -> list[str]:
        """Put the run in a database, and return the names of its tables."""
        frames = self.frames() | {"calls": read_calls(self.folder.path)}
        for name, frame in frames.items():
            database.register(name, frame.to_arrow())
        return list(frames)
