"""What the viewer needs to know of any kind of run."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...store.runs.run_folder import RunFolder
from .call_list import CallList
from .call_log import CallLog
from .listing import Listing, NoSuchPageError
from .memo import Memo, signature


@dataclass(frozen=True)
class RunStatus:
    finished: bool
    done: int = 0
    total: int | None = None
    noun: str = "row"


class Site(ABC):
    """A run as it stands. A new one is made whenever the run changes; `memo` outlives it."""

    template: str
    """For the overview."""

    def __init__(self, folder: RunFolder, memo: Memo) -> None:
        self.folder, self.memo = folder, memo
        self.log = memo.get("log", None, lambda: CallLog(folder.path))

    @abstractmethod
    def status(self) -> RunStatus:
        """Every page shows it, so it must be quick."""

    @abstractmethod
    def overview(self) -> dict[str, Any]: ...

    @abstractmethod
    def own_listings(self) -> list[Listing]: ...

    def panel(self, name: str, key: int | None) -> dict[str, Any]:
        """What the template `name` needs: a slow part of a page, which loads after the rest."""
        raise NoSuchPageError(f"This run has no {name}.")

    def ended_with(self, name: str) -> bool:
        """Whether the file that a command writes last is there, and no call was made since."""
        latest = max(self.log.index()["started"].tail(1), default=0)
        # A file's time comes from a coarser clock.
        return any(time / 1e9 + 2 >= latest for *_, time in signature([self.folder.path / name]))

    @cached_property
    def calls(self) -> CallList:
        return CallList(self.log, self.folder.details.get("price"))

    @cached_property
    def listings(self) -> dict[str, Listing]:
        calls = [self.calls] if self.log.path.exists() else []
        return {listing.name: listing for listing in [*self.own_listings(), *calls]}
