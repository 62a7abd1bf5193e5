"""A benchmark's folder: one writer, one file for each finished trial, and the pools behind them."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from ...store.base.arrays import Task
from ...store.base.errors import InputError
from ...store.files.atomic import write_errors, writing_file
from ...store.files.manifest import digest, read_manifest
from ...store.runs.journal import Usage

FORMAT = 1
_MANIFEST = "bench.json"
_LOCK = ".lock"
_AFTER_THE_POOLS = {"agreement", "mode", "model_names", "llm", "temperature", "prompts"}


class Trial(BaseModel, frozen=True, ser_json_inf_nan="strings"):
    """One data set, seed and variant."""

    data_set: str
    seed: int
    variant: str
    task: Task
    metric: str
    rows: int
    """Of the test set."""
    hard_share: float
    metrics: dict[str, dict[str, float]]
    """By method, every score."""
    hard_scores: dict[str, float]
    pool_seconds: float
    fixed: int | None = None
    broken: int | None = None
    fallbacks: int = 0
    usage: Usage | None = None

    def score(self, method: str) -> float:
        return self.metrics[method][self.metric]


@dataclass(frozen=True)
class BenchFolder:
    path: Path

    @property
    def runs(self) -> Path:
        return self.path / "runs"

    def model_path(self, key: str) -> Path:
        return self.path / "models" / key

    def read_trial(self, key: str) -> Trial | None:
        """None if it is missing or damaged, and so has to be run."""
        try:
            return Trial.model_validate_json(self._trial_path(key).read_bytes())
        except (OSError, ValidationError):
            return None

    def write_trial(self, key: str, trial: Trial) -> None:
        _write(self._trial_path(key), trial.model_dump_json(indent=1))

    def write_json(self, name: str, value: object) -> None:
        strict = json.loads(json.dumps(value), parse_constant=lambda _: None)
        _write(self.path / name, json.dumps(strict, indent=1))

    def _trial_path(self, key: str) -> Path:
        return self.path / "trials" / f"{key}.json"


def key_of(data_set: str, fingerprint: str, seed: int, identity: Mapping[str, Any]) -> str:
    """A file's name: readable at the start, and by content at the end."""
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", data_set)[:40].strip("-") or "data"
    return f"{readable}-{seed}-{digest([fingerprint, seed, identity])[:12]}"


@contextmanager
def writing_bench(path: Path, identity: Mapping[str, Any]) -> Iterator[BenchFolder]:
    """Start or resume a benchmark, holding its lock."""
    _check_belongs(path, identity)
    lock = FileLock(path / _LOCK, timeout=0, thread_local=False)
    with write_errors(path):
        path.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another process is writing {path}. Wait for it, or choose another --out folder."
            ) from None
    try:
        _check_belongs(path, identity)
        folder = BenchFolder(path)
        folder.write_json(_MANIFEST, {"format": FORMAT, "settings": identity})
        yield folder
    finally:
        lock.release()


def _check_belongs(path: Path, identity: Mapping[str, Any]) -> None:
    if (path / _MANIFEST).exists():
        stored = read_manifest(path, _MANIFEST, "benchmark", FORMAT).get("settings")
        if not isinstance(stored, dict):
            raise InputError(f"The benchmark folder {path} is damaged: {_MANIFEST} is incomplete.")
        # A mistyped --llm, or a dry run with another, must not cost the pools that it trained.
        free = set() if any(path.glob("trials/*.json")) else _AFTER_THE_POOLS
        changed = [
            f"{name} {json.dumps(stored.get(name))}"
            for name in sorted((stored.keys() | identity.keys()) - free)
            if stored.get(name) != identity.get(name)
        ]
        if changed:
            raise InputError(
                f"{path} holds a benchmark with other settings ({'; '.join(changed)}). Give the "
                "same ones, or choose another --out folder."
            )
    elif path.exists() and not all(map(_is_ours, path.iterdir())):
        raise InputError(f"{path} exists and is not a benchmark folder. Choose another --out.")


def _is_ours(path: Path) -> bool:
    return path.name == _LOCK or path.name.startswith(f".{_MANIFEST}.")


def _write(path: Path, text: str) -> None:
    with writing_file(path) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")
