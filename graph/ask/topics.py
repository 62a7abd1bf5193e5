"""Settling the values of a grouping, such as topics, which a planner chose from a few texts."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from ...agents.llm.client import Client
from ...agents.questions.settings import AskSettings
from ...agents.questions.table_planner import OTHER, revise_values
from ...store.base.events import Listener, Notice
from ...store.base.wording import listed
from ...store.text.columns import ColumnSpec
from ...store.text.documents import Document
from ...tools.extraction.readings import whole_texts
from ...tools.judging.local_model import varied
from ...tools.sql.spellings import normalize_value, words_of
from .column_filling import ColumnFiller

_SHOWN_TEXTS, _SHOWN_CHARACTERS, _FEWEST_TEXTS = 150, 160, 100
_TRIED_TEXTS, _FEWEST_TRIED, _CALLS_IN_A_TRIAL = 200, 40, 10
_LARGE_OTHER, _REVISIONS = 0.15, 2


def is_open_grouping(column: ColumnSpec, words: str) -> bool:
    """Whether its values are the LLM's own choice. `words` are the user's."""
    values = [normalize_value(words_of(value)) for value in column.values]
    said = normalize_value(words_of(words))
    return values[-1:] == [OTHER] and not column.many and not all(v in said for v in values[:-1])


@dataclass(frozen=True)
class Topics:
    filler: ColumnFiller
    client: Client
    listener: Listener
    settings: AskSettings
    size: int
    """The most characters of text in one request."""

    async def settle(
        self, column: ColumnSpec, texts: pl.Series, questions: Sequence[str]
    ) -> ColumnSpec:
        """From a varied sample, and again while "other" takes much of a random one."""
        texts, seed = texts.drop_nulls().unique(maintain_order=True), self.settings.seed
        if len(texts) < _FEWEST_TEXTS:
            return column
        room = max(1, min(_SHOWN_TEXTS, self.size // _SHOWN_CHARACTERS))
        column = await self._revised(column, varied(texts, room, seed), questions)
        count = min(len(texts), _TRIED_TEXTS, self.settings.sample or _TRIED_TEXTS)
        tried = texts.sample(count, shuffle=True, seed=seed)
        tried = tried.filter(tried.str.len_chars().cum_sum() <= _CALLS_IN_A_TRIAL * self.size)
        for _ in range(_REVISIONS if len(tried) >= _FEWEST_TRIED else 0):
            others = await self._others(column, tried)
            if (share := len(others) / len(tried)) <= _LARGE_OTHER:
                break
            revised = await self._revised(column, others[:room], questions, share)
            if not (new := [value for value in revised.values if value not in column.values]):
                break
            told = f"{share:.0%} of a sample fitted no value of {column.name}, so the LLM added"
            self.listener(Notice(f"{told} {listed(new, len(new))}."))
            column = revised
        return column

    async def _revised(
        self, column: ColumnSpec, texts: list[str], asked: Sequence[str], other: float | None = None
    ) -> ColumnSpec:
        shown = [" ".join(text.split())[:_SHOWN_CHARACTERS] for text in texts]
        return (await self.client.ask(revise_values(column, shown, asked, other))).value or column

    async def _others(self, column: ColumnSpec, texts: pl.Series) -> list[str]:
        """These findings are kept, so the last trial is not paid for again."""
        items = whole_texts({n: Document(str(n), text) for n, text in enumerate(texts)}, self.size)
        found, _ = await self.filler.fill([column], items, self.size, self.client, self.listener)
        named = {
            item.row
            for item, claims in found.items()
            if any(claim.value != column.values[-1] for claim in claims)
        }
        return [text for row, text in enumerate(texts) if row not in named]
