"""The race's data: which sets there are, and the split of each that both systems get."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

TARGET = "target"
CONFIRMATION_ROWS = 10_000
CONFIRMATION = (
    "Ailerons",
    "Cardiovascular-Disease-dataset",
    "communities_and_crime",
    "fried",
    "house_16H_reg",
    "jungle_chess_2pcs_raw_endgame_complete",
    "mfeat-fourier",
    "mv",
    "online_shoppers",
    "pendigits",
)


@dataclass(frozen=True)
class Split:
    """One data set's training and test files."""

    name: str
    seed: int
    task: str
    folder: Path
    """Each system's result goes here too."""

    @property
    def train(self) -> Path:
        return self.folder / "train.csv"

    @property
    def test(self) -> Path:
        return self.folder / "test.csv"


def set_names(data: Path, *, confirmation: bool) -> list[str]:
    """The development sets in `data`, or the confirmation sets, which tuning never sees."""
    names = sorted(path.stem for path in (data / "tabular").glob("*.csv"))
    return [name for name in names if (name in CONFIRMATION) == confirmation]


def largest(data: Path, names: list[str], count: int) -> list[str]:
    """Of each task, the sets with the most rows."""
    labels = {name: pd.read_csv(data / "tabular" / f"{name}.csv")[TARGET] for name in names}
    rows = pd.Series({name: len(each) for name, each in labels.items()})
    tasks = {name: pd.api.types.is_numeric_dtype(each) for name, each in labels.items()}
    return sorted(rows.sort_values(kind="stable").groupby(tasks).tail(count).index)


def write_split(data: Path, name: str, seed: int, out: Path) -> Split:
    """Shuffle a set and write 80% of it for training and 20% for testing, stratified by class."""
    frame = pd.read_csv(data / "tabular" / f"{name}.csv", float_precision="round_trip")
    if name in CONFIRMATION and len(frame) > CONFIRMATION_ROWS:
        frame = frame.sample(CONFIRMATION_ROWS, random_state=seed)
    regression = pd.api.types.is_numeric_dtype(frame[TARGET])
    train, test = train_test_split(
        frame, test_size=0.2, random_state=seed, stratify=None if regression else frame[TARGET]
    )
    folder = out / f"{name}-{seed}"
    folder.mkdir(parents=True, exist_ok=True)
    train.to_csv(folder / "train.csv", index=False)
    test.to_csv(folder / "test.csv", index=False)
    task = "regression" if regression else "classification"
    return Split(name, seed, task, folder)


def score(task: str, predicted: np.ndarray, truth: np.ndarray) -> float:
    """RMSE or accuracy."""
    if task == "regression":
        return float(np.sqrt(np.mean((predicted - truth) ** 2)))
    return float(np.mean(predicted == truth))
