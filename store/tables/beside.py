"""The folder beside a table that tabthink wrote, and its list of the columns that an LLM may see.

The list names what may be shown, so that a column which is renamed or added stays withheld.
"""

import json
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..base.errors import InputError
from ..base.wording import option_name
from ..files.atomic import PathLike, recover, writing_file, writing_folder
from ..files.manifest import Format, read_manifest

PASSAGES = "table.json"
_SHOWN = "shown.json"
_SUFFIX = ".tabthink"
FORMAT: Format[dict[str, object]] = Format("list of columns")


def folder_beside(path: PathLike) -> Path:
    """That of a symbolic link lies beside its target."""
    own = Path(f"{Path(path)}{_SUFFIX}")
    is_link = Path(path).is_symlink() and not own.exists()
    return Path(f"{Path(path).resolve()}{_SUFFIX}") if is_link else own


def kept_beside(path: Path) -> Path | None:
    """The folder of a table that is to be read, also under another name in the same place."""
    if not (own := folder_beside(path)).is_dir():
        recover(own)
    if own.is_dir() and not os.access(own, os.R_OK | os.X_OK):
        raise InputError(
            f"{own} says which columns of {path} are withheld, and only its owner may read it. "
            "Ask for a copy of both.",
            file=str(own),
        )
    if own.is_dir():
        return own
    others = own.parent.glob(f"*{_SUFFIX}") if path.is_file() and path.stat().st_nlink > 1 else ()
    twins = (folder for folder in others if folder.with_suffix("").is_file())
    return next((folder for folder in twins if folder.with_suffix("").samefile(path)), None)


def _is_ours(folder: Path) -> bool:
    return (folder / PASSAGES).exists() or only_lists(folder)


def only_lists(folder: Path) -> bool:
    return (folder / _SHOWN).exists()


def check_beside(path: PathLike) -> None:
    folder = folder_beside(path)
    if folder.is_dir() and any(folder.iterdir()) and not _is_ours(folder):
        raise InputError(
            f"{folder} exists and was not written by tabthink. Choose another "
            f"{option_name('out')}.",
            file=str(folder),
        )


def read_shown(path: Path) -> frozenset[str] | None:
    """The only columns of a file whose values an LLM may see; None if it has no such list."""
    folder = kept_beside(path)
    if folder is None or not only_lists(folder):
        return None
    return frozenset(read_manifest(folder, _SHOWN, FORMAT).get("shown") or ())


@contextmanager
def writing_result(path: PathLike, shown: Collection[str] | None) -> Iterator[Path]:
    """As `writing_file`, but the list appears first. With None, nothing is withheld."""
    if shown is not None:
        check_beside(path)
    with writing_file(path) as temporary:
        yield temporary
        if shown is not None:
            with writing_folder(folder_beside(path)) as folder:
                listed = {"format": FORMAT.number, "shown": sorted(shown)}
                (folder / _SHOWN).write_text(json.dumps(listed, indent=1) + "\n", encoding="utf-8")
    if shown is None and _is_ours(folder_beside(path)):
        shutil.rmtree(folder_beside(path), ignore_errors=True)
