"""What a benchmark is asked to do: its settings, and the variants that its sweeps add."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

from ...agents.reasoners.settings import ALWAYS
from ...graph.fit.settings import FitSettings
from ...graph.predict.job import JobSettings
from ...graph.predict.llm_reasoning import reasoning_identity
from ...store.base.arrays import Task
from ...store.base.errors import InputError, did_you_mean
from ...store.tables.options import DEFAULT_OPTIONS, ReadOptions
from ...tools.metrics import choose_metric
from ...tools.pool.registry import resolve_models

BASE = "base"
FEWEST_ROWS = 20

_SWITCHES = {"on": True, "true": True, "yes": True, "off": False, "false": False, "no": False}
# By setting: how to read a value, and what it must look like.
_SWEEPS: dict[str, tuple[Callable[[str], Any], str]] = {
    "neighbors": (int, "whole numbers"),
    "distance": (str, "names"),
    "models": (lambda text: text.replace("+", ","), "names"),
    "preset": (str, "names"),
    "agreement": (float, "numbers"),
    "hard_share": (float, "numbers"),
    "mode": (str, "names"),
    "model_names": (lambda text: _SWITCHES[text.lower()], "on and off"),
    "temperature": (float, "numbers"),
}
_PAPERS_NAMES = {
    "k": "neighbors",
    "pool": "models",
    "threshold": "agreement",
    "names": "model_names",
}
_OF_THE_LLM = ("mode", "model_names", "temperature")


@dataclass(frozen=True)
class Variant:
    name: str
    fit: FitSettings
    job: JobSettings

    def pool_identity(self) -> dict[str, Any]:
        """What a change of needs a new pool."""
        models = resolve_models(self.fit.preset, self.fit.models)
        # A folder from before the presets had `linear` must still be recognised.
        names = [m.name for m in models if m.name != "linear" or self.fit.models is not None]
        return {"preset": self.fit.preset, "models": names}

    def identity(self) -> dict[str, Any]:
        """What decides its results, but for the data and the seed."""
        names = ("time_limit", "neighbors", "distance", "search")
        identity = self.pool_identity() | {name: getattr(self.fit, name) for name in names}
        return identity | reasoning_identity(self.job.reasoning, self.job.llm)


@dataclass(frozen=True)
class BenchSettings:
    fit: FitSettings = field(default_factory=FitSettings)
    """Its seed is the first; its metric is for the data sets whose task it suits."""
    job: JobSettings = field(default_factory=JobSettings)
    seeds: int = 5
    sweeps: Sequence[str] = ()
    """Each is SETTING=A,B."""
    target: str | None = None
    """By default the column `target` or, without one, the last."""
    task: Task | None = None
    """By default, inferred for each data set."""
    rows: int | None = None
    """A larger data set is sampled down to this."""
    reading: ReadOptions = DEFAULT_OPTIONS

    def __post_init__(self) -> None:
        if not isinstance(self.seeds, Integral) or not 1 <= self.seeds <= 2**32 - self.fit.seed:
            raise InputError(f"--seeds must be a positive number of seeds; got {self.seeds!r}.")
        if self.rows is not None and self.rows < FEWEST_ROWS:
            raise InputError(f"--rows must be at least {FEWEST_ROWS}; got {self.rows!r}.")
        if not all(variant.pool_identity()["models"] for variant in self.variants()):
            raise InputError("A benchmark trains its own pool, so the models cannot be none.")
        if self.job.reasoning.trust not in (None, ALWAYS):
            raise InputError("--trust is for one fitted model, and a benchmark fits its own.")
        self.metric_for("classification")

    def metric_for(self, task: Task) -> str:
        other: Task = "regression" if task == "classification" else "classification"
        try:
            return choose_metric(self.fit.metric, task).name
        except InputError:
            choose_metric(self.fit.metric, other)
            return choose_metric(None, task).name

    def variants(self) -> list[Variant]:
        """The base, and each swept value with all else as in the base, as in an ablation."""
        base = Variant(BASE, self.fit, self.job)
        swept = [variant for sweep in self.sweeps for variant in _sweep(base, sweep)]
        return list({variant.name: variant for variant in (base, *swept)}.values())

    def identity(self) -> dict[str, Any]:
        """More seeds, sweeps and data sets may join a benchmark's folder; these may not change."""
        metrics = [self.metric_for(task) for task in ("classification", "regression")]
        own = {"metric": metrics, "target": self.target, "task": self.task, "rows": self.rows}
        return self.variants()[0].identity() | own | self.reading.identity()


def _sweep(base: Variant, sweep: str) -> list[Variant]:
    written, _, listed = (part.strip() for part in sweep.partition("="))
    values = [value.strip() for value in listed.split(",") if value.strip()]
    if not values:
        raise InputError(f"--sweep takes SETTING=A,B, as in k=5,10,20; got {sweep!r}.")
    setting = written.lower().replace("-", "_")
    setting = _PAPERS_NAMES.get(setting, setting)
    if setting not in _SWEEPS:
        known = [*_SWEEPS, *_PAPERS_NAMES]
        hint = did_you_mean(written, known) or f" It has {', '.join(known)}."
        raise InputError(f"--sweep has no setting {written!r}.{hint}")
    if setting in _OF_THE_LLM and base.job.llm is None:
        raise InputError(f"--sweep {written} needs --llm NAME.")
    read, kind = _SWEEPS[setting]
    try:
        parsed = [read(value) for value in values]
    except (ValueError, KeyError):
        raise InputError(f"--sweep {written} takes {kind}; got {listed!r}.") from None
    return [
        replace(_with(base, setting, value), name=f"{written}={text}")
        for text, value in zip(values, parsed, strict=True)
    ]


def _with(base: Variant, setting: str, value: Any) -> Variant:
    job, change = base.job, {setting: value}
    if setting == "temperature":
        assert job.llm is not None
        return replace(base, job=replace(job, llm=replace(job.llm, **change)))
    if hasattr(job.reasoning, setting):
        return replace(base, job=replace(job, reasoning=replace(job.reasoning, **change)))
    return replace(base, fit=replace(base.fit, **change))
