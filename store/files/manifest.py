"""Reading the JSON file that says what a stored folder is, and in which format."""

import hashlib
import json
from pathlib import Path
from typing import Any

from ..base.errors import InputError


def read_manifest(folder: Path, name: str, what: str, newest: int) -> dict[str, Any]:
    """Read `folder/name`, refusing a missing or damaged file and a format above `newest`."""
    if not folder.exists():
        raise InputError(f"There is no {what} folder at {folder}.")
    if not (folder / name).is_file():
        raise InputError(f"{folder} is not a {what} folder: it has no {name}.")
    try:
        manifest: dict[str, Any] = json.loads((folder / name).read_bytes())
        version = int(manifest["format"])
    except OSError as error:
        raise InputError(f"Cannot read {folder / name}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"The {what} folder {folder} is damaged: {name} is unreadable.") from error
    if version > newest:
        raise InputError(
            f"{folder} is a {what} of format {version}, and this tabthink reads up to format "
            f"{newest}. Upgrade tabthink."
        )
    return manifest


def digest(value: object) -> str:
    """A hash of a JSON value that does not depend on the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
