"""What the viewer needs to know of any kind of run."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic

from ...store.files.memo import signature
from .call_list import CallList
from .listing import Listing, NoSuchPageError, Reader


@dataclass(frozen=True)
class RunStatus:
    finished: bool
    done: int = 0
    total: int | None = None
    nouns: str = "rows"


class Site(ABC, Generic[Reader]):
    """A run as it stands. A new one is made whenever the run changes."""

    template: str
    """For the overview."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self.folder = reader, reader.folder

    @abstractmethod
    def status(self) -> RunStatus:
        """Every page shows it, so it must be quick."""

    @abstractmethod
    def overview(self) -> dict[str, Any]: ...

    @abstractmethod
    def own_listings(self) -> list[Listing[Any]]: ...

    def holds(self, with_features: bool) -> str:
        """What of the user's data a reader of an export will see."""
        return "It holds ids and labels, but no feature values."

    def panel(self, name: str, key: int | None) -> dict[str, Any]:
        """What the template `name` needs: a slow part of a page, which loads after the rest."""
        raise NoSuchPageError(f"This run has no {name}.")

    def ended_with(self, name: str) -> bool:
        """Whether the file that a command writes last is there, and no call was made since."""
        latest = max(self.reader.log.index()["started"].tail(1), default=0)
        # A file's time comes from a coarser clock.
        return any(time / 1e9 + 2 >= latest for *_, time in signature([self.folder.path / name]))

    @cached_property
    def calls(self) -> CallList:
        return CallList(self.reader)

    @cached_property
    def listings(self) -> dict[str, Listing[Any]]:
        calls = [self.calls] if self.reader.log.path.exists() else []
        return {listing.name: listing for listing in [*self.own_listings(), *calls]}
