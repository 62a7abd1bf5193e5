"""A benchmark's folder: one writer, one file for each finished trial, and the pools behind them."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from ...agents.llm.settings import LLM
from ...agents.reasoners.settings import Reasoning
from ...store.base.arrays import Task
from ...store.base.errors import InputError
from ...store.files.manifest import Format, digest, read_manifest
from ...store.runs.identity import Identity, differences, stated
from ...store.runs.journal import Usage
from ...store.runs.locked_folder import LockedFolder, write_json

FORMAT = Format[dict[str, Any]]("benchmark")
_MANIFEST = "bench.json"
_AFTER_THE_POOLS = {*Reasoning.options(), *LLM.options(), "llm", "prompts"}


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
        write_json(self._trial_path(key), json.loads(trial.model_dump_json()))

    def write_json(self, name: str, value: object) -> None:
        strict = json.loads(json.dumps(value), parse_constant=lambda _: None)
        write_json(self.path / name, strict)

    def _trial_path(self, key: str) -> Path:
        return self.path / "trials" / f"{key}.json"


def key_of(data_set: str, fingerprint: str, seed: int, identity: Identity) -> str:
    """A file's name: readable at the start, and by content at the end."""
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", data_set)[:40].strip("-") or "data"
    return f"{readable}-{seed}-{digest([fingerprint, seed, stated(identity)])[:12]}"


@contextmanager
def writing_bench(path: Path, identity: Identity) -> Iterator[BenchFolder]:
    """Start or resume a benchmark, holding its lock."""

    def conflict() -> str | None:
        manifest = read_manifest(path, _MANIFEST, FORMAT)
        stored = FORMAT.migrated(manifest, manifest["format"], path).get("settings")
        if not isinstance(stored, dict):
            raise InputError(f"The benchmark folder {path} is damaged: {_MANIFEST} is incomplete.")
        # A mistyped --llm, or a dry run with another, must not cost the pools that it trained.
        free = set() if any(path.glob("trials/*.json")) else _AFTER_THE_POOLS
        changed = [name for name in differences(stored, identity) if name not in free]
        listed = "; ".join(f"{name} {json.dumps(stored.get(name))}" for name in changed)
        return f"a benchmark with other settings ({listed})" if changed else None

    locked = LockedFolder(path, "benchmark", "out", _MANIFEST, conflict)
    with locked.writing({"format": FORMAT.number, "settings": stated(identity)}):
        yield BenchFolder(path)
