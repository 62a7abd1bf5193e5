"""The trained models: what they predict, and the files that hold them."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from pydantic import BaseModel

from ...store.base.arrays import Bools, Features, Floats
from ...store.base.errors import InputError, describe
from ...store.files.manifest import Format
from .fold_model import FoldModel
from .inputs import Inputs, Preparation, TargetScale
from .registry import KINDS, model_class
from .trees.forest import Forest

INDEX_FILE = "pool.json"
PREPARATION_FILE = "preparation.safetensors"
CHUNK_ROWS = 16_384
_QUICK_WORK = 1.0
_WEIGHT_A_FOLD = 0.04

OwnEstimators = dict[str, dict[str, Any]]
"""A user's fitted estimators, which only a pickle can hold, by the file that each would be."""


def _add_forests_and_scales(index: dict[str, Any]) -> dict[str, Any]:
    """No booster was compiled, and every model learned the target in the same form."""
    models = {
        name: [fold | {"forest": None} for fold in of] for name, of in index["models"].items()
    }
    return index | {"models": models, "scales": None}


def _add_usual_level(index: dict[str, Any]) -> dict[str, Any]:
    return index | {"usual_level": None}


FORMAT = Format("pool", _add_forests_and_scales, _add_usual_level)


class _Entry(BaseModel):
    kind: str
    file: str
    classes: list[int]
    forest: str | None

    def read(self, files: Mapping[str, bytes], own: OwnEstimators) -> FoldModel:
        if (fields := own.get(self.file)) is not None:
            loaded = model_class(self.kind)(**fields | {"scale": TargetScale(**fields["scale"])})
            return FoldModel(self.kind, self.classes, None, loaded)
        forest = None if self.forest is None else Forest.from_bytes(files[self.forest])
        return FoldModel(self.kind, self.classes, files[self.file], forest=forest)


class _Index(BaseModel):
    format: int
    n_classes: int
    target_scale: TargetScale
    models: dict[str, list[_Entry]]
    scales: dict[str, TargetScale] | None
    usual_level: float | None


def levels_of(features: Features, usual: float) -> Floats:
    """Each row's series' recent level, which is the last numeric feature."""
    return np.nan_to_num(features.numeric[:, -1], nan=usual)


@dataclass(frozen=True)
class Pool:
    """Each model is the mean of its folds."""

    members: dict[str, list[FoldModel]]
    preparation: Preparation
    scale: TargetScale
    n_classes: int
    """0 for regression."""
    scales: dict[str, TargetScale] | None = None
    """For the models that learned the target in another form than `scale`."""
    usual_level: float | None = None
    """Set if the models learned the change from a series' level: it stands in for a missing one."""

    def scale_of(self, name: str) -> TargetScale:
        return (self.scales or {}).get(name, self.scale)

    @property
    def names(self) -> list[str]:
        return list(self.members)

    @property
    def explains(self) -> bool:
        """Whether it has `contributions`."""
        return any(folds[-1].explains for folds in self.members.values())

    def only(self, chosen: Bools) -> "Pool":
        return replace(self, members=dict(compress(self.members.items(), chosen)))

    def predict(self, features: Features) -> Floats:
        """[rows, models, classes] float32, or [rows, models, 1] float64 in the target's units."""
        shape = (len(features), len(self.members), max(self.n_classes, 1))
        result = np.empty(shape, np.float32 if self.n_classes else np.float64)
        for rows, inputs in self._chunks(features):
            for index, (name, members) in enumerate(self.members.items()):
                folds = [member.predict(inputs, self.n_classes) for member in members]
                mean = np.asarray(np.mean(folds, axis=0, dtype=np.float64))
                result[rows, index] = mean if self.n_classes else self.scale_of(name).restore(mean)
        if self.usual_level is not None:
            result += levels_of(features, self.usual_level)[:, None, None]
        return result

    def thinned(self, weights: Mapping[str, float]) -> "Pool":
        """With fewer folds of the slow models that have little weight.

        Leaving out a fold adds noise by the square of its model's weight, and saves its whole time.
        """
        members = dict(self.members)
        for name, folds in self.members.items():
            if KINDS[folds[-1].kind].work > _QUICK_WORK and folds[-1].stored is not None:
                count = min(max(math.ceil(weights[name] / _WEIGHT_A_FOLD), 1), len(folds))
                kept = np.linspace(len(folds) - 1, 0, count).round().astype(int)
                members[name] = [folds[at] for at in kept[::-1]]
        return replace(self, members=members)

    def work(self, rows: int) -> list[float]:
        """Each model's rough time for one prediction, after training on so many rows."""
        return [sum(fold.work(rows) for fold in folds) for folds in self.members.values()]

    def contributions(self, features: Features) -> Floats | None:
        """[rows, features, classes or 1] SHAP values, or None if the pool has no boosted trees.

        They are the mean over the boosted models' last folds: in log-odds, or the target's units.
        """
        parts = []
        for _, inputs in self._chunks(features):
            explained = [
                values if self.n_classes else self.scale_of(name).in_units(values.astype(float))
                for name, folds in self.members.items()
                if (values := folds[-1].contributions(inputs, self.n_classes)) is not None
            ]
            if not explained:
                return None
            parts.append(np.mean(explained, axis=0, dtype=np.float64))
        width = features.numeric.shape[1] + len(features.cardinalities)
        found = np.concatenate([np.empty((0, width, max(self.n_classes, 1))), *parts])
        if (usual := self.usual_level) is not None:
            found[:, features.numeric.shape[1] - 1, 0] += levels_of(features, usual) - usual
        return found

    def term_weights(self) -> Floats | None:
        """[inputs, classes or 1] of the `text` model, with the terms last; None without it."""
        folds = [m for members in self.members.values() for m in members if m.kind == "text"]
        each = [member.widen(member.model.weights, self.n_classes) for member in folds]
        return np.mean(each, axis=0) if each else None

    def _chunks(self, features: Features) -> Iterator[tuple[slice, Inputs]]:
        for start in range(0, len(features), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            yield rows, Inputs(features.take(rows), self.preparation)

    def to_files(self, own: OwnEstimators | None = None) -> dict[str, bytes]:
        """File names and contents, none of them a pickle. A user's estimators go into `own`."""
        files = {PREPARATION_FILE: self.preparation.to_bytes()}
        entries: dict[str, list[_Entry]] = {name: [] for name in self.members}
        for name, folds in self.members.items():
            for fold, member in enumerate(folds):
                if own is None and (member.stored is None or name not in KINDS):
                    raise InputError(
                        f"The model {name!r} cannot be saved: a scikit-learn estimator can only "
                        "be pickled, and a model folder holds no pickle. Fit without it, give "
                        "its out-of-fold predictions instead, or pickle the whole estimator."
                    )
                file = f"{name}-{fold}.{KINDS[member.kind].suffix}"
                if member.stored is not None:
                    files[file] = member.stored
                elif own is not None:
                    own[file] = vars(member.loaded) | {"scale": asdict(member.loaded.scale)}
                entry = _Entry(kind=member.kind, file=file, classes=member.classes, forest=None)
                if member.forest is not None:
                    entry.forest = f"{name}-{fold}.forest.safetensors"
                    files[entry.forest] = member.forest.to_bytes()
                entries[name].append(entry)
        index = _Index(
            format=FORMAT.number,
            n_classes=self.n_classes,
            target_scale=self.scale,
            models=entries,
            scales=self.scales,
            usual_level=self.usual_level,
        )
        return {INDEX_FILE: index.model_dump_json(indent=1).encode(), **files}

    @staticmethod
    def from_files(files: Mapping[str, bytes], own: OwnEstimators | None = None) -> "Pool":
        try:
            stored = json.loads(files[INDEX_FILE])
            index = _Index.model_validate(FORMAT.migrated(stored, stored["format"], INDEX_FILE))
            members = {
                name: [entry.read(files, own or {}) for entry in folds]
                for name, folds in index.models.items()
            }
            preparation = Preparation.from_bytes(files[PREPARATION_FILE])
        except InputError:
            raise
        except Exception as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else describe(error)
            raise InputError(
                f"The stored pool is damaged ({cause}). "
                "Copy the model folder again, or fit it anew."
            ) from error
        if any(m.kind not in KINDS for f in members.values() for m in f):
            raise InputError("The pool was stored by a newer tabthink. Upgrade to open it.")
        return Pool(
            members,
            preparation,
            index.target_scale,
            index.n_classes,
            index.scales,
            index.usual_level,
        )
