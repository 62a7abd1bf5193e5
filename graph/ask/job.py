"""What `tabulate` and `ask` share: how a source is read."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field, fields, replace
from typing import Any

from ...agents.questions.settings import Extraction
from ...store.base.errors import InputError
from ...store.base.events import Listener
from ...store.base.wording import option_name
from ...store.tables.options import ReadOptions
from ...store.text.columns import ColumnsLike, read_columns
from ...store.text.documents import is_table, read_documents, read_text_column
from ...tools.extraction.corrections import Correction, read_corrections
from .extraction import TablePlan
from .recall import topic_corpus


@dataclass(frozen=True)
class TextOptions:
    """A text or a table, with the options that say how to read it."""

    data: Any
    _: KW_ONLY
    columns: ColumnsLike | None = None
    key: str | None = None
    text_column: str | None = None
    id: str | None = None
    keep: Sequence[str] | None = None
    corrections: Any = None
    limit: int | None = None
    merge: Sequence[str] | None = None
    recall: str | None = None
    extraction: Extraction = field(default_factory=Extraction)
    options: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        recall = option_name("recall")
        if (self.data is None) == (self.recall is None):
            raise InputError(f"Give either a source, or {recall} with a topic.")
        if self.recall is None:
            return
        if not isinstance(self.recall, str) or not self.recall.strip():
            raise InputError(f"{recall} takes a topic, such as 'soccer players'.")
        given = vars(self) | vars(self.extraction)
        for name in ("text_column", "id", "keep", "merge", "row_per", "drop_unsupported"):
            if given[name]:
                raise InputError(f"{option_name(name)} is for texts, and {recall} reads none.")

    @classmethod
    def of(cls, data: Any, **keywords: Any) -> "TextOptions":
        """From a function's or a command's arguments, of which each class takes those it names."""

        def named(settings: Any) -> dict[str, Any]:
            return {f.name: keywords[f.name] for f in fields(settings) if f.name in keywords}

        nested: dict[str, Any] = {
            "extraction": Extraction(**named(Extraction)),
            "options": ReadOptions(**named(ReadOptions)),
        }
        return cls(data, **nested | named(cls))

    @property
    def merged_columns(self) -> tuple[str, ...]:
        return (self.merge,) if isinstance(self.merge, str) else tuple(self.merge or ())

    def plan(self, listener: Listener) -> TablePlan:
        """Read the texts, and check all that can be checked before the first call."""
        if self.limit is not None and (not isinstance(self.limit, int) or self.limit < 1):
            raise InputError(f"{option_name('limit')} must be at least 1; got {self.limit!r}.")
        columns = None if self.columns is None else read_columns(self.columns)
        text_column = option_name("text_column")
        if self.recall is not None:
            corpus = topic_corpus(self.recall)
        elif self.text_column is not None:
            keep = [self.keep] if isinstance(self.keep, str) else self.keep or ()
            corpus = read_text_column(
                self.data, self.text_column, self.id, keep, self.options, listener
            )
        elif is_table(self.data):
            raise InputError(f"The source is a table. Name its column of text with {text_column}.")
        elif self.keep or self.id is not None:
            option = option_name("keep" if self.keep else "id")
            raise InputError(f"{option} names a column of a table, and needs {text_column}.")
        else:
            corpus = read_documents(self.data, listener, self.options.encoding)
        corrections = self.read_corrections(listener)
        plan = TablePlan(
            corpus, None, self.key, self.extraction, corrections, self.limit, self.merged_columns
        )
        plan = replace(plan, topic=self.recall)
        return plan if columns is None else plan.checked(columns)

    def read_corrections(self, listener: Listener) -> list[Correction]:
        given = self.corrections
        return [] if given is None else read_corrections(given, self.options, listener)

    def inputs(self) -> list[object]:
        """The paths among the settings, which no output may replace."""
        data = self.data if isinstance(self.data, list | tuple) else [self.data]
        named = [item for item in data if isinstance(item, os.PathLike) or len(data) == 1]
        paths = [*named, self.columns, self.corrections]
        return [path for path in paths if not (isinstance(path, str) and "\0" in path)]


def plan_identity(plan: TablePlan) -> dict[str, Any]:
    """What decides the LLM's replies. Merging and corrections come later, and cost nothing."""
    settings = asdict(plan.settings)
    del settings["drop_unsupported"]
    columns = plan.columns and [column.model_dump(mode="json") for column in plan.columns]
    return {"text": plan.corpus.fingerprint(), "columns": columns, **settings}
