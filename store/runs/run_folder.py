"""Run folders: one writer at a time, immutable parts, and readers that take no lock."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from ..base.errors import InputError
from ..files.atomic import PathLike, writing_file
from ..files.manifest import Format, digest, read_manifest
from .identity import Identity, differences, stated
from .locked_folder import LockedFolder, write_json
from .status import StatusRecorder

FORMAT = Format[dict[str, Any]]("run")
"""Of the manifest. A resumed run mixes releases, so a file in it that changes has its own."""
DEFAULT_PARENT = Path("tabthink-runs")
_MANIFEST = "run.json"


@dataclass(frozen=True)
class RunFolder:
    """The files of one run. Each appears by rename, so a reader never sees half of one."""

    path: Path
    kind: str
    identity: Identity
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

    def read_frame(
        self, path: Path, columns: list[str] | None = None, rows: int | None = None
    ) -> pl.DataFrame:
        with self._reading(path), path.open("rb") as file:
            return pl.read_parquet(file, columns=columns, n_rows=rows)

    def write_json(self, name: str, value: object) -> None:
        write_json(self.path / name, value)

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
                "Delete that file and run the same command again to rebuild it.",
                file=str(path),
            ) from error


def _generation(path: Path) -> int:
    text = path.name.rsplit(".", 2)[1]
    return int(text) if text.isdecimal() else -1


def open_run(path: PathLike) -> RunFolder:
    """Open a run for reading, finished or not."""
    path = Path(path)
    manifest = read_manifest(path, _MANIFEST, FORMAT)
    manifest = FORMAT.migrated(manifest, manifest["format"], path)
    kind, identity, details = (manifest.get(key) for key in ("kind", "identity", "details"))
    if isinstance(kind, str) and isinstance(identity, dict) and isinstance(details, dict):
        return RunFolder(path, kind, identity, details)
    raise InputError(f"The run folder {path} is damaged: {_MANIFEST} is incomplete.")


def find_run(path: PathLike) -> RunFolder | None:
    """The run at this path, if one was ever started there."""
    return open_run(path) if Path(path, _MANIFEST).exists() else None


def run_price(path: PathLike) -> tuple[float, float] | None:
    """The price that the run was last given. It holds for all its calls, the earlier ones too."""
    price = run.details.get("price") if (run := find_run(path)) else None
    return (price[0], price[1]) if price else None


def run_path(path: PathLike | None, kind: str, identity: Identity) -> Path:
    """The folder that was asked for, or the default one for this identity."""
    return DEFAULT_PARENT / digest([kind, stated(identity)])[:12] if path is None else Path(path)


@contextmanager
def writing_run(
    path: PathLike | None,
    kind: str,
    identity: Identity,
    details: Mapping[str, Any],
    recorder: StatusRecorder | None = None,
) -> Iterator[RunFolder]:
    """Start or resume a run, holding its lock. `identity` and `details` must be JSON values."""
    path = run_path(path, kind, identity)
    about = {"kind": kind, "identity": stated(identity), "details": details}
    manifest = {"format": FORMAT.number, **about}
    recorder = recorder or StatusRecorder(lambda _: None)
    with _locked(path, kind, identity).writing(manifest), recorder.recording(path):
        yield open_run(path)


def check_run(path: Path, kind: str, identity: Identity) -> None:
    """Refuse a folder that `writing_run` would refuse, and create nothing."""
    _locked(path, kind, identity).check()


def _locked(path: Path, kind: str, identity: Identity) -> LockedFolder:
    def conflict() -> str | None:
        stored = open_run(path)
        if stored.kind != kind:
            return f"a run of `{stored.kind}`"
        changed = differences(stored.identity, identity)
        return f"another run: it differs in {', '.join(changed)}" if changed else None

    return LockedFolder(path, "run", "run", _MANIFEST, conflict)
