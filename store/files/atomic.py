"""Writing files and folders so that they appear whole or not at all."""

import glob
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from ..base.errors import InputError

PathLike = str | os.PathLike[str]
_NEW, _OLD, _LOCK = "new", "old", "lock"
_ANY_TOKEN = "[0-9a-f]" * 8


def check_output(path: PathLike, inputs: Iterable[object] = (), *, folder: bool = False) -> None:
    """Refuse, before any long work, an output that cannot be written or would harm an input.

    Inputs that are not paths (frames, None) are passed over.
    """
    path = Path(path)
    with write_errors(path):
        recover(path)
    for source in inputs:
        if isinstance(source, str | os.PathLike):
            _check_apart(path, Path(source))
    if path.exists() and not (path.is_dir() if folder else path.is_file()):
        wanted = "folder" if folder else "file"
        raise InputError(f"Cannot write {path}: it exists and is not a {wanted}.", file=str(path))
    with write_errors(path):
        parent = next(folder for folder in path.resolve().parents if folder.exists())
        probe = _beside(parent / path.name)
        probe.touch()
        probe.unlink(missing_ok=True)


def _check_apart(output: Path, source: Path) -> None:
    try:
        if not source.exists():
            return
    except OSError:
        return
    if output.exists() and output.samefile(source):
        raise InputError(f"The output {output} is also an input. Choose another name.")
    if output.resolve() in source.resolve().parents:
        raise InputError(f"The output {output} holds the input {source}. Choose another name.")


@contextmanager
def write_errors(path: PathLike) -> Iterator[None]:
    """Turn a full disk or a denied permission into an error that names the file."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"Cannot write {path}: {cause}.", file=str(path)) from error


@contextmanager
def writing_file(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block succeeds."""
    target = Path(path).resolve()
    with write_errors(path), _staging(target) as staging:
        temporary = staging / _NEW
        yield temporary
        _flush(temporary)
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)


@contextmanager
def writing_folder(path: PathLike, *, private: bool = True) -> Iterator[Path]:
    """Yield a temporary folder, which replaces `path` if the block succeeds.

    A `private` one holds users' rows, so only its owner may read it. The caller must have checked
    that whatever is at `path` may be replaced.
    """
    target = Path(path).resolve()
    with write_errors(path), _staging(target) as staging:
        (temporary := staging / _NEW).mkdir(0o700 if private else 0o777)
        yield temporary
        for file in temporary.rglob("*"):
            if file.is_file():
                _flush(file)
        if target.exists():
            target.rename(staging / _OLD / target.name)
        temporary.rename(target)


def recover(path: PathLike) -> None:
    """Undo what a killed writer of `path` left: put back what it moved, and delete its copy."""
    target = Path(path).resolve()
    for leftover in target.parent.glob(_staging_name(glob.escape(target.name[:100]), _ANY_TOKEN)):
        _clear_if_abandoned(leftover)


def recover_within(folder: Path) -> None:
    """The same, for every file and folder in `folder`."""
    for leftover in list(folder.rglob(_staging_name("*", _ANY_TOKEN))):
        _clear_if_abandoned(leftover)


@contextmanager
def _staging(target: Path) -> Iterator[Path]:
    """A hidden folder beside the target. Its lock tells a living writer from a killed one."""
    recover(target)
    staging = _beside(target)
    try:
        (staging / _OLD).mkdir(parents=True)
        with FileLock(staging / _LOCK):
            yield staging
    finally:
        _clear(staging)


def _clear_if_abandoned(leftover: Path) -> None:
    with suppress(OSError):  # A held lock raises one too.
        if leftover.is_file():
            leftover.unlink()
        elif leftover.is_dir():
            FileLock(leftover / _LOCK, timeout=0).acquire().lock.release()
            _clear(leftover)


def _clear(staging: Path) -> None:
    for moved in staging.glob(f"{_OLD}/*"):
        if not staging.with_name(moved.name).exists():
            moved.rename(staging.with_name(moved.name))
    shutil.rmtree(staging, ignore_errors=True)


def _beside(path: Path) -> Path:
    return path.with_name(_staging_name(path.name[:100], uuid.uuid4().hex[:8]))


def _staging_name(name: str, token: str) -> str:
    return f".{name}.{token}.partial"


def _flush(path: Path) -> None:
    # Without this, a power cut can leave the new name pointing at an empty file.
    with path.open("rb+") as file:
        os.fsync(file.fileno())
