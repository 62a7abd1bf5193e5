"""What the viewer needs to know of any kind of run."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic

from ...store.files.memo import signature
from ...store.runs.status import Status
from .call_list import CallList
from .listing import Listing, NoSuchPageError, Reader


@dataclass(frozen=True)
class Extent:
    """How much a run holds, by its files."""

    looks_finished: bool
    """It decides only for a run that did not record how it ended."""
    done: int = 0
    total: int | None = None
    nouns: str = "rows"
    gaps: Sequence[str] = ()
    """What is missing from its result, as sentences."""


class Site(ABC, Generic[Reader]):
    """A run as it stands. A new one is made whenever the run changes."""

    template: str
    """For the overview."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self.folder = reader, reader.folder

    @abstractmethod
    def extent(self) -> Extent:
        """Every page shows it, so it must be quick."""

    def status(self) -> Status:
        guess = Status(state="finished" if self.extent().looks_finished else "running")
        return self.reader.status or guess

    @abstractmethod
    def overview(self) -> dict[str, Any]: ...

    @abstractmethod
    def own_listings(self) -> list[Listing[Any]]: ...

    def holds(self, with_features: bool) -> str:
        """What of the user's data a reader of an export will see."""
        if self.folder.identity.get("share"):
            cells = "the shared cells" if with_features else "replies that may quote shared cells"
            return f"It holds ids, labels and {cells}."
        return "It holds ids and labels, but no feature values."

    def classes(self) -> Sequence[str]:
        """The names behind the numbers by which prompts call the classes."""
        return list(self.folder.details.get("classes", ()))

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
        return CallList(self.reader, self.own_listings())

    @cached_property
    def listings(self) -> dict[str, Listing[Any]]:
        calls = [self.calls] if self.reader.log.path.exists() else []
        return {listing.name: listing for listing in [*self.calls.users, *calls]}
