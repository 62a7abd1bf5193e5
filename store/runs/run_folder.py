"""Run folders: one writer at a time, immutable parts, and readers that take no lock."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import polars as pl
from filelock import FileLock, Timeout

from ..base.errors import InputError
from ..files.atomic import PathLike, write_errors, writing_file
from ..files.manifest import digest, read_manifest

FORMAT = 1
DEFAULT_PARENT = Path("tabthink-runs")
_MANIFEST = "run.json"
_LOCK = ".lock"

RunKind = Literal["predict", "audit", "tabulate", "ask", "suite"]


@dataclass(frozen=True)
class RunFolder:
    """The files of one run. Each appears by rename, so a reader never sees half of one."""

    path: Path
    kind: RunKind
    identity: Mapping[str, Any]
    """What decides the results. Only a command with the same identity may resume the run."""
    details: Mapping[str, Any]
    """What the latest command said besides: paths, limits, totals."""

    def write_part(self, name: str, frame: pl.DataFrame) -> Path:
        """Commit the next generation of a part. Earlier ones stay, for readers who hold them."""
        earlier = (self.path / "parts").glob(f"{name}.*.parquet")
        generation = max((_generation(path) for path in earlier), default=-1) + 1
        return self.write_frame(f"parts/{name}.{generation}.parquet", frame)

    def parts(self) -> dict[str, Path]:
        """The newest generation of each part, by name, in order."""
        paths = sorted((self.path / "parts").glob("[!.]*.*.parquet"), key=_generation)
        return dict(sorted({path.name.rsplit(".", 2)[0]: path for path in paths}.items()))

    def write_frame(self, name: str, frame: pl.DataFrame) -> Path:
        with writing_file(self.path / name) as temporary, temporary.open("wb") as file:
            try:
                frame.write_parquet(file)
            except pl.exceptions.ComputeError as error:  # How polars reports a full disk.
                raise OSError(str(error)) from error
        return self.path / name

    def read_frame(self, path: Path, columns: list[str] | None = None) -> pl.DataFrame:
        with self._reading(path), path.open("rb") as file:
            return pl.read_parquet(file, columns=columns)

    def write_json(self, name: str, value: object) -> None:
        with writing_file(self.path / name) as temporary:
            temporary.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")

    def read_json(self, name: str) -> Any:
        """The file's value, or None if it has not been written."""
        path = self.path / name
        with self._reading(path):
            return json.loads(path.read_bytes()) if path.exists() else None

    @contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, pl.exceptions.PolarsError) as error:
            raise InputError(
                f"The run folder {self.path} is damaged: {path.name} is missing or unreadable. "
                "Delete that file and run the same command again to rebuild it."
            ) from error


def _generation(path: Path) -> int:
    text = path.name.rsplit(".", 2)[1]
    return int(text) if text.isdecimal() else -1


def open_run(path: PathLike) -> RunFolder:
    """Open a run for reading, finished or not."""
    path = Path(path)
    manifest = read_manifest(path, _MANIFEST, "run", FORMAT)
    kind, identity, details = (manifest.get(key) for key in ("kind", "identity", "details"))
    if kind in get_args(RunKind) and isinstance(identity, dict) and isinstance(details, dict):
        return RunFolder(path, manifest["kind"], identity, details)
    raise InputError(f"The run folder {path} is damaged: {_MANIFEST} is incomplete.")


def run_path(path: PathLike | None, kind: RunKind, identity: Mapping[str, Any]) -> Path:
    """The folder that was asked for, or the default one for this identity."""
    return DEFAULT_PARENT / digest([kind, identity])[:12] if path is None else Path(path)


@contextmanager
def writing_run(
    path: PathLike | None,
    kind: RunKind,
    identity: Mapping[str, Any],
    details: Mapping[str, Any],
) -> Iterator[RunFolder]:
    """Start or resume a run, holding its lock. `identity` and `details` must be JSON values."""
    folder = RunFolder(run_path(path, kind, identity), kind, _as_json(identity), _as_json(details))
    _check_belongs(folder)
    lock = FileLock(folder.path / _LOCK, timeout=0, thread_local=False)
    with write_errors(folder.path):
        folder.path.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another process is writing the run {folder.path}. Wait for it, or choose "
                "another folder with --run."
            ) from None
    try:
        _check_belongs(folder)
        for leftover in folder.path.rglob(".*.partial"):
            if leftover.is_file():
                leftover.unlink()
        folder.write_json(
            _MANIFEST,
            {"format": FORMAT, "kind": kind, "identity": identity, "details": details},
        )
        yield folder
    finally:
        lock.release()


def check_run(path: Path, kind: RunKind, identity: Mapping[str, Any]) -> None:
    """Refuse a folder that `writing_run` would refuse for what it holds."""
    _check_belongs(RunFolder(path, kind, _as_json(identity), {}))


def _as_json(value: Mapping[str, Any]) -> dict[str, Any]:
    return dict(json.loads(json.dumps(value)))


def _check_belongs(folder: RunFolder) -> None:
    path = folder.path
    if (path / _MANIFEST).exists():
        stored = open_run(path)
        if stored.kind != folder.kind:
            raise InputError(f"{path} holds a run of `{stored.kind}`. Choose another --run folder.")
        keys = stored.identity.keys() | folder.identity.keys()
        changed = sorted(k for k in keys if stored.identity.get(k) != folder.identity.get(k))
        if changed:
            raise InputError(
                f"{path} holds another run: it differs in {', '.join(changed)}. "
                "Choose another --run folder."
            )
    elif path.exists() and not (path.is_dir() and all(map(_is_ours, path.iterdir()))):
        raise InputError(f"{path} exists and is not a run folder. Choose another --run folder.")


def _is_ours(path: Path) -> bool:
    return path.name == _LOCK or path.name.startswith(f".{_MANIFEST}.")
