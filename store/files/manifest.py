"""The format of each kind of stored thing, and the JSON file that says what a folder is."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

from ..base.errors import InputError

T = TypeVar("T")


class Format(Generic[T]):
    """A kind of stored thing, with its migrations in order: the first turns format 1 into 2.

    Appending a migration raises the number. They run in memory, so reading changes no file.

    Example:
        >>> def add_unit(stored):
        ...     return stored | {"unit": "kg"}
        >>> weights = Format("weight", add_unit)
        >>> weights.number, weights.migrated({"value": 3}, 1, "a.json")
        (2, {'value': 3, 'unit': 'kg'})
    """

    def __init__(self, what: str, *migrations: Callable[[T], T]) -> None:
        self.what, self._migrations = what, migrations
        self.number = len(migrations) + 1

    def check(self, number: object, place: object) -> int:
        """Refuse a format that this release does not know."""
        if type(number) is not int or not 1 <= number <= self.number:
            raise InputError(
                f"{place} holds {self.what} data of format {number!r}, and this tabthink reads up "
                f"to format {self.number}. Upgrade tabthink.",
                file=str(place),
            )
        return number

    def migrated(self, stored: T, number: object, place: object) -> T:
        """What was stored in the format `number`, as today's format has it."""
        for migration in self._migrations[self.check(number, place) - 1 :]:
            stored = migration(stored)
        return stored


def read_manifest(folder: Path, name: str, kind: Format[Any]) -> dict[str, Any]:
    """Read `folder/name` as it was written, refusing a missing or damaged file or a newer one."""
    what = kind.what
    if not folder.exists():
        raise InputError(f"There is no {what} folder at {folder}.")
    if not (folder / name).is_file():
        raise InputError(f"{folder} is not a {what} folder: it has no {name}.")
    try:
        manifest: dict[str, Any] = json.loads((folder / name).read_bytes())
        manifest["format"] = int(manifest["format"])
    except OSError as error:
        raise InputError(f"Cannot read {folder / name}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"The {what} folder {folder} is damaged: {name} is unreadable.") from error
    kind.check(manifest["format"], folder)
    return manifest


def digest(value: object) -> str:
    """A hash of a JSON value that does not depend on the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
