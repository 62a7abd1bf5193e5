"""A source as the user gave it to `tabulate` or `ask`, with the options that say how to read it."""

import os
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from ...agents.questions.settings import TextSettings
from ...store.base.errors import InputError
from ...store.base.events import Listener
from ...store.base.wording import option_name
from ...store.tables.options import ReadOptions
from ...store.text.columns import read_columns
from ...store.text.documents import Corpus, as_paths, is_table, read_documents, read_text_column
from ...tools.extraction.corrections import Correction, read_corrections
from .extraction import TablePlan
from .recall import topic_corpus

STANDS_ALONE = "A PostgreSQL database stands alone, since its server runs the queries."
# As a path, an address has lost one of its slashes.
_ADDRESS = re.compile(r"(?i)\s*postgres(?:ql)?(?:\+\w+)?:[/\\]")
_KEYWORDS = re.compile(r"(?=.*\bpassword=)(?=.*\b(?:host|dbname)=)\s*\w+=.*\s*")


def is_server(data: Any) -> bool:
    """Whether it is the address of a PostgreSQL database, in libpq's form or SQLAlchemy's."""
    return isinstance(data, str) and bool(
        re.fullmatch(r"(?i)postgres(ql)?(\+\w+)?://.*", data.strip())
    )


def refuse_addresses(given: Any) -> None:
    """Wherever else one stands, it could be taken for a text and sent with its password."""
    items = given.values() if isinstance(given, Mapping) else given
    for item in items if isinstance(given, Mapping | list | tuple) else [given]:
        if isinstance(item, str | os.PathLike) and _ADDRESS.match(str(item)):
            raise InputError(
                f"{STANDS_ALONE} Give its address as the only source of ask, describe, report "
                "or mcp."
            )
        if isinstance(item, str | os.PathLike) and _KEYWORDS.fullmatch(str(item)):
            raise InputError("Give a database as postgresql://user@host:5432/database.")


def typed_source(text: str) -> Path | str:
    """What an argument of a command names."""
    return text if is_server(text) else Path(text)


@dataclass(frozen=True)
class GivenSource:
    data: Any = field(repr=False)  # An address may hold a password.
    text: TextSettings = field(default_factory=TextSettings)
    options: ReadOptions = field(default_factory=ReadOptions)
    _: KW_ONLY
    also: Any = None
    """More tables to query beside it."""
    reference: Any = None
    """A trusted table on which each query is run too."""

    def __post_init__(self) -> None:
        if (self.data is None) == (self.text.recall is None):
            raise InputError(f"Give either a source, or {option_name('recall')} with a topic.")
        for other in (None if is_server(self.data) else self.data, self.also, self.reference):
            refuse_addresses(other)

    def plan(self, listener: Listener, *, corrected: bool = True) -> TablePlan:
        """Read the texts, and check all that can be checked before the first call."""
        text = self.text
        columns = None if text.columns is None else read_columns(text.columns)
        corpus = self._corpus(listener)
        corrections = self.read_corrections(listener) if corrected else []
        plan = TablePlan(corpus, None, text.key, text, corrections, text.merge)
        return plan if columns is None else plan.checked(columns)

    def read_corrections(self, listener: Listener) -> list[Correction]:
        given = self.text.corrections
        return [] if given is None else read_corrections(given, self.options, listener)

    def inputs(self) -> list[object]:
        """The paths among the settings, which no output may replace."""
        data = self.data if isinstance(self.data, list | tuple) else [self.data]
        lone = len(data) == 1 and not is_server(data[0])
        named = [item for item in data if isinstance(item, os.PathLike) or lone]
        paths = [*named, self.text.columns, self.text.corrections]
        return [path for path in paths if not (isinstance(path, str) and "\0" in path)]

    def _corpus(self, listener: Listener) -> Corpus:
        text, text_column = self.text, option_name("text_column")
        if text.recall is not None:
            return topic_corpus(text.recall)
        if is_server(self.data):
            raise InputError("A table is built from texts, and the source is a database's address.")
        if text.text_column is not None:
            return read_text_column(
                self.data, text.text_column, text.id, text.keep, self.options, listener
            )
        if is_table(self.data):
            raise InputError(f"The source is a table. Name its column of text with {text_column}.")
        if text.keep or text.id is not None:
            option = option_name("keep" if text.keep else "id")
            raise InputError(f"{option} names a column of a table, and needs {text_column}.")
        also = self.also if isinstance(self.also, list | tuple) else [self.also]
        used = (text.columns, text.corrections, self.reference, *also)
        beside = [
            path
            for each in used
            if isinstance(each, str | os.PathLike)
            for path in as_paths(each) or ()
        ]
        return read_documents(self.data, listener, self.options.encoding, beside)
