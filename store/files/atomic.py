"""Writing files and folders so that they appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..base.errors import InputError

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[object] = (), *, folder: bool = False) -> None:
    """Refuse, before any long work, an output that cannot be written or would harm an input.

    Inputs that are not paths (frames, None) are passed over.
    """
    path = Path(path)
    for source in inputs:
        if isinstance(source, str | os.PathLike):
            _check_apart(path, Path(source))
    if path.exists() and not (path.is_dir() if folder else path.is_file()):
        wanted = "folder" if folder else "file"
        raise InputError(f"Cannot write {path}: it exists and is not a {wanted}.")
    with write_errors(path):
        parent = next(folder for folder in path.resolve().parents if folder.exists())
        probe = _beside(parent / path.name)
        probe.touch()
        probe.unlink()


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
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def writing_file(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block succeeds."""
    target = Path(path).resolve()
    temporary = _beside(target)
    with write_errors(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            _flush(temporary)
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def writing_folder(path: PathLike) -> Iterator[Path]:
    """Yield a temporary folder, which replaces `path` if the block succeeds.

    The caller must have checked that whatever is at `path` may be replaced.
    """
    target = Path(path).resolve()
    temporary, previous = _beside(target), _beside(target)
    with write_errors(path):
        temporary.mkdir(parents=True)
        try:
            yield temporary
            for file in temporary.rglob("*"):
                if file.is_file():
                    _flush(file)
            if target.exists():
                target.rename(previous)
            temporary.rename(target)
        finally:
            if previous.exists() and not target.exists():
                previous.rename(target)
            shutil.rmtree(temporary, ignore_errors=True)
            shutil.rmtree(previous, ignore_errors=True)


def _beside(path: Path) -> Path:
    return path.with_name(f".{path.name[:100]}.{uuid.uuid4().hex[:8]}.partial")


def _flush(path: Path) -> None:
    # Without this, a power cut can leave the new name pointing at an empty file.
    with path.open("rb+") as file:
        os.fsync(file.fileno())
