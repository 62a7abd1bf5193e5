"""Running a benchmark: every data set, seed and variant, each once."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from ...agents.llm.budget import left_over
from ...agents.llm.tokens import Estimate
from ...graph.fit.calibration import calibrate
from ...graph.fit.model import FittedModel, load_model, save_model
from ...graph.fit.settings import Roles
from ...graph.fit.training import train
from ...graph.fit.training_data import read_training_data
from ...graph.predict.batches import BatchReader
from ...graph.predict.job import JobSettings, rehearse_job
from ...store.base.errors import InputError, StoppedError
from ...store.base.events import Event, Listener, Progress
from ...store.runs.journal import total_usage
from ...store.tables.raw import RawTable
from ...store.tables.source import open_table
from ..leaderboard.labels import Truth, read_truth
from ..leaderboard.methods import WITH_LLM
from ..leaderboard.new_rows import predict_new_rows
from ..leaderboard.scoring import score_outcomes
from .data import DataSet, note_skipped, read_data_set
from .folder import BenchFolder, Trial, key_of
from .plan import BenchSettings, Variant


class _Unusable(Exception):
    """One data set cannot be fitted or scored. The others go on."""


@dataclass(frozen=True)
class _Case:
    data: DataSet
    seed: int
    variant: Variant

    @property
    def key(self) -> str:
        return key_of(self.data.name, self.data.fingerprint, self.seed, self.variant.identity())

    @property
    def pool_key(self) -> str:
        identity = self.variant.pool_identity()
        return key_of(self.data.name, self.data.fingerprint, self.seed, identity)


class Bench:
    """Training blocks its thread, as in `fit`, so that Ctrl-C stops it at once."""

    def __init__(
        self,
        tables: Mapping[str, Path],
        skipped: Mapping[str, str],
        settings: BenchSettings,
        folder: BenchFolder,
        listener: Listener,
    ) -> None:
        self._tables, self._settings, self._folder = tables, settings, folder
        self._listener = listener
        self.skipped = dict(skipped)
        """By data set, why it was left out."""
        self.reused = 0
        """The trials that an earlier command had finished."""

    def trials(self) -> list[Trial]:
        finished: dict[str, Trial] = {}
        trials = []
        for case in self._cases():
            with self._skipping(case.data.name):
                if case.key not in finished:
                    finished[case.key] = self._finished(case) or self._run(case)
                    self._folder.write_trial(case.key, finished[case.key])
                names = {"data_set": case.data.name, "variant": case.variant.name}
                trials.append(finished[case.key].model_copy(update=names))
        return [trial for trial in trials if trial.data_set not in self.skipped]

    def estimates(self) -> list[Estimate]:
        """Of the trials still to run. Their pools have to be trained for it, and are kept."""
        estimates = {}
        for case in self._cases():
            with self._skipping(case.data.name):
                if case.key not in estimates and not self._finished(case):
                    job = replace(case.variant.job, run=self._folder.runs / case.key)
                    dry_run = rehearse_job(self._prepare(case)[0], job, self._inner)
                    estimates[case.key] = asyncio.run(dry_run)
        return list(estimates.values())

    def _cases(self) -> Iterator[_Case]:
        settings, variants = self._settings, self._settings.variants()
        seeds = range(settings.fit.seed, settings.fit.seed + settings.seeds)
        names = [name for name in self._tables if name not in self.skipped]
        cases = list(product(seeds, variants))
        for number, name in enumerate(names):
            data = read_data_set(name, self._tables[name], settings, lambda _: None)
            for done, (seed, variant) in enumerate(cases, number * len(cases)):
                detail = f"{name}, seed {seed}"
                self._listener(Progress("Benchmark", done, len(names) * len(cases), detail))
                if name not in self.skipped:
                    yield _Case(data, seed, variant)

    @contextmanager
    def _skipping(self, name: str) -> Iterator[None]:
        try:
            yield
        except _Unusable as error:
            note_skipped(self.skipped, name, error, len(self._tables), self._listener)

    def _finished(self, case: _Case) -> Trial | None:
        """One with fallbacks is run again, as a batch with fallbacks is."""
        trial = self._folder.read_trial(case.key)
        if trial is None or trial.fallbacks:
            return None
        self.reused += 1
        return trial

    def _run(self, case: _Case) -> Trial:
        reader, truth = self._prepare(case)
        with self._job(case) as job:
            outcomes, run = asyncio.run(predict_new_rows(reader, truth, job, self._inner))
        board = score_outcomes(outcomes)
        with_llm = board.entry(WITH_LLM) if board.llm else None
        return Trial(
            data_set=case.data.name,
            seed=case.seed,
            variant=case.variant.name,
            task=board.task,
            metric=board.metric,
            rows=board.rows,
            hard_share=board.hard_share,
            metrics={entry.name: dict(entry.metrics) for entry in board.entries},
            hard_scores={entry.name: entry.hard_metrics[board.metric] for entry in board.entries},
            pool_seconds=round(sum(m.seconds or 0 for m in reader.model.card.members), 2),
            fixed=with_llm.fixed if with_llm else None,
            broken=with_llm.broken if with_llm else None,
            fallbacks=sum(board.fallbacks.values()),
            usage=total_usage(run.path) if run else None,
        )

    def _prepare(self, case: _Case) -> tuple[BatchReader, Truth]:
        training, test = case.data.split(case.seed, self._settings.rows)
        model = self._model(case, training)
        with _blaming_the_data():
            name = f"The test set of {test.name}"
            table = open_table(test.frame, test.options.for_another_file(), self._inner, name=name)
            reader = BatchReader(model, table, self._inner, watch=False)
            return reader, read_truth(reader, None, self._inner)

    def _model(self, case: _Case, training: RawTable) -> FittedModel:
        """The neighbours and the gate come after the pool, so sweeping them trains nothing."""
        data, path = case.data, self._folder.model_path(case.pool_key)
        metric = self._settings.metric_for(data.task)
        settings = replace(
            case.variant.fit, seed=case.seed, metric=metric, started=time.monotonic()
        )
        if not path.exists():
            with _blaming_the_data():
                rows = read_training_data(
                    training, data.target, data.task, Roles(), None, self._inner
                )
                model = train(rows, settings, self._inner)
            save_model(model, path)
            return model
        model = load_model(path)
        if (model.card.neighbors, model.card.space.distance) == (
            settings.neighbors,
            settings.distance,
        ):
            return model
        return calibrate(model.card, model.training, model.pool, settings)

    @contextmanager
    def _job(self, case: _Case) -> Iterator[JobSettings]:
        """Each trial has a run of its own, and is allowed what the other runs have left."""
        job, own = case.variant.job, self._folder.runs / case.key
        if job.llm is None:
            yield replace(job, keep_run=False)
            return
        others = [path for path in self._folder.runs.glob("*") if path != own]
        try:
            with left_over(job.llm, others, "the whole benchmark's other runs") as llm:
                yield replace(job, llm=llm, run=own)
        except StoppedError as error:
            raise StoppedError(f"At {case.data.name}, seed {case.seed}: {error}") from error

    def _inner(self, event: Event) -> None:
        # Notes on how columns were read would repeat for every seed of every data set.
        if isinstance(event, Progress) or event.level == "warning":
            self._listener(event)


@contextmanager
def _blaming_the_data() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise _Unusable(str(error)) from error
