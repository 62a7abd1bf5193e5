"""Filling a column by rounds of the LLM's judgements and a local model, and keeping both.

The run keeps who decided each row, by the row's text. So asking again is free, and rows that
are added later get rounds and a check of their own.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from ...agents.questions.settings import AskSettings
from ...store.base.arrays import Ints
from ...store.base.errors import InputError
from ...store.base.events import Notice, Progress
from ...store.base.wording import option_name
from ...store.files.manifest import digest
from ...store.runs.run_folder import RunFolder
from ...store.schema.vocabulary import load_encoder
from ...store.text.columns import SOURCE_ID, ColumnSpec
from ...store.text.learning import Learning, Round
from ...tools.extraction.cell_values import dtype_of
from ...tools.judging.learner import OPEN, Learner
from ...tools.judging.local_model import features_of
from ...tools.sql.literals import spelled
from .earlier_runs import LEARNED
from .judging import Filled, Judge, number_of

_ENCODER, _MOST_ENCODED = "sentence-transformers/all-MiniLM-L6-v2", 50_000
_NAME = ["key", "copy"]
_DECIDED = pl.Schema(
    {
        "key": pl.Int64,
        "copy": pl.Int64,
        "by_llm": pl.Boolean,
        "label": pl.Int32,
        "probability": pl.Float64,
        "check": pl.Int64,
        "drawn": pl.Boolean,
    }
)
"""`label` and `probability` are the local model's, in the rows that its `check` was for."""


@dataclass
class LearnedColumn:
    judge: Judge
    column: ColumnSpec
    settings: AskSettings
    folder: RunFolder
    corrections: Mapping[int, Any]
    """The user's values, by row."""

    def __post_init__(self) -> None:
        column, settings, where = self.column, self.settings, self.judge.addition.where
        self._choices: list[Any] = [*column.values, None] if column.values else [False, True]
        taught = sorted((int(self.judge.keys[r]), repr(v)) for r, v in self.corrections.items())
        deciding = [column.model_dump(), where and where.model_dump(), taught]
        self._stem = f"{LEARNED}/{digest([*deciding, settings.learn, settings.seed])[:16]}"

    async def fill(self, rows: Ints) -> tuple[Filled, Learning]:
        named = self.judge.names(np.setdiff1d(rows, list(self.corrections)).astype(np.int64))
        stored = self.folder.read_json(f"{self._stem}.json") or {}
        decided, path = pl.DataFrame(schema=_DECIDED), self.folder.path / f"{self._stem}.parquet"
        if stored and path.exists():
            decided = self.folder.read_frame(path)
        # What a check has shown holds for its rows together, so none of them may be gone.
        if len(decided) and decided.join(named, _NAME, "anti").is_empty():
            learning = Learning.model_validate(stored["learning"])
        else:
            path.unlink(missing_ok=True)
            decided, learning = decided.clear(), Learning(level=self.settings.learn or 0)
        if len(new := named.join(decided, _NAME, "anti", maintain_order="left")):
            # A stopped run must start from what it knew then, to send the same texts again.
            found = self.judge.filler.keys(self.column)
            begun = stored.get("begun", len(found))
            self._note(learning, begun=begun)
            known = [*map(number_of, found[:begun]), *decided.filter("by_llm")["key"]]
            decided = pl.concat([decided, await self._learn(new, known, learning)])
            self._note(learning)
            self.folder.write_frame(f"{self._stem}.parquet", decided)
        return await self._filled(named.join(decided, _NAME, maintain_order="left")), learning

    def _note(self, learning: Learning, **more: int) -> None:
        self.folder.write_json(f"{self._stem}.json", {"learning": learning.model_dump(), **more})

    async def _learn(self, new: pl.DataFrame, known: list[int], learning: Learning) -> pl.DataFrame:
        judge, columns, rows = self.judge, [self.column], new["row"].to_numpy()
        teachers = judge.with_text(np.flatnonzero(np.isin(judge.keys, known)))
        corrected = judge.with_text(np.array(list(self.corrections), np.int64))
        every = np.concatenate([rows, teachers, corrected])
        _, firsts, texts = np.unique(judge.keys[every], return_index=True, return_inverse=True)
        firsts, labels = every[firsts], np.full(len(firsts), OPEN)
        is_known = np.isin(judge.keys[firsts], known)
        judge.require(columns, firsts[~is_known], at_most=True)

        async def label(texts: Ints) -> None:
            [values] = (await judge.fill(columns, firsts[texts])).values
            labels[texts] = list(map(self._label, values))

        await label(np.flatnonzero(is_known))
        if is_known.any() and not learning.rounds:
            learning.rounds.append(Round(kind="earlier", texts=int(is_known.sum())))
        learning.encoder = await asyncio.to_thread(self._encoder, len(firsts))
        judge.listener(Progress(task := f"Learning {self.column.name}", 0))
        learner = Learner(
            await asyncio.to_thread(features_of, judge.texts.gather(firsts), learning.encoder),
            texts[: len(rows)],
            labels,
            learning.level,
            yes_or_no=not self.column.values,
            seed=self.settings.seed,
            corrections={
                text: self._label(self.corrections[row])
                for text, row in zip(texts[len(every) - len(corrected) :], corrected, strict=True)
            },
            checks=learning.checks,
        )
        requests, sent = learner.requests(), 0
        while (wanted := await asyncio.to_thread(next, requests, None)) is not None:
            await label(wanted)
            judge.listener(Progress(task, sent := sent + len(wanted), None, "texts sent"))
        judge.listener(Progress(task, sent, sent))
        learning.rounds += learner.rounds
        return _decided(new, learner)

    def _label(self, value: Any) -> int:
        """An empty cell of a yes-or-no column is no yes."""
        return self._choices.index(value if self.column.values else bool(value))

    def _encoder(self, texts: int) -> str:
        if (given := self.settings.embed) is not None:
            return "" if given.lower() == "none" else given
        if texts > _MOST_ENCODED or find_spec("sentence_transformers") is None:
            return ""
        try:
            load_encoder(_ENCODER)
        except InputError:
            told = f"{_ENCODER} cannot be loaded, so the local model learns from words alone."
            self.judge.listener(Notice(f"{told} {option_name('embed')} names another encoder."))
            return ""
        return _ENCODER

    async def _filled(self, decided: pl.DataFrame) -> Filled:
        """One row of each judged text is looked up in that text, and the others copy it."""
        judge, column = self.judge, self.column
        judged = decided.filter("by_llm").select("row", first=pl.col("row").first().over("key"))
        firsts = judged["first"].unique().sort()
        judge.require([column], firsts.to_numpy())
        own = await judge.fill([column], firsts.to_numpy())
        copies = judged.join(own.cells.rename({"row": "first"}), "first", maintain_order="left")
        copies = copies.with_columns(judge.table.frame[SOURCE_ID].gather(copies["row"]))
        words = pl.Series([None if c is None else spelled(c) for c in self._choices])
        decided = decided.drop(_NAME).with_columns(value=words.gather(decided["label"]))
        predicted = decided.filter(~pl.col("by_llm"))
        values = [
            own.values[0].gather(firsts.search_sorted(judged["first"])),
            pl.Series(column.name, self._choices, dtype_of(column)).gather(predicted["label"]),
        ]
        cells = [
            copies.select(own.cells.columns),
            judge.lines(column, predicted, "predicted"),
            judge.lines(column, decided.filter("by_llm").drop_nulls("check"), "checked"),
            judge.lines(column, decided.filter("drawn")["row", "check"], "drawn"),
        ]
        rows = np.concatenate([judged["row"].to_numpy(), predicted["row"].to_numpy()])
        return Filled(rows, [pl.concat(values)], pl.concat(cells), own.failures)


def _decided(named: pl.DataFrame, learner: Learner) -> pl.DataFrame:
    texts, places = learner.rows, np.arange(len(named))
    by_llm = learner.labels[texts] != OPEN
    own = pl.Series(~by_llm | np.isin(places, learner.checked))
    guessed: dict[str, pl.Series | pl.Expr] = {
        "label": pl.Series(learner.guesses.labels[texts]),
        "probability": pl.Series(learner.guesses.chances[texts].round(4)),
        "check": pl.lit(learner.checks),
    }
    return named.select(
        *_NAME,
        by_llm=pl.Series(by_llm),
        **{name: pl.when(own).then(values) for name, values in guessed.items()},
        drawn=pl.Series(np.isin(places, learner.drawn)),
    ).cast(_DECIDED)
