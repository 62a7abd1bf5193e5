"""The user's questions, given as text, a list or a file."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from ...store.base.errors import InputError
from ...store.base.events import Listener
from ...store.tables.source import open_table
from ...store.text.documents import TABLE_SUFFIXES, read_text
from .given import refuse_addresses

_LONGEST_QUESTION = 2000


def read_questions(given: str | Sequence[str] | Path, listener: Listener) -> list[str]:
    if isinstance(given, str):
        questions, fault = [given], "The question is empty."
    elif isinstance(given, Path):
        questions, fault = _lines(given, listener), f"{given} holds no question, or an empty one."
    else:
        questions, fault = list(given), "The list holds no question, or an empty one."
    if not questions or not all(isinstance(q, str) and q.strip() for q in questions):
        raise InputError(fault)
    refuse_addresses(questions)
    if any(len(question) > _LONGEST_QUESTION for question in questions):
        raise InputError(
            f"A question can have up to {_LONGEST_QUESTION:,} characters. The text to ask about "
            "goes first, as the source."
        )
    return [question.strip().encode(errors="replace").decode() for question in questions]


def _lines(path: Path, listener: Listener) -> list[str]:
    if path.suffix.lower() in TABLE_SUFFIXES:
        raw = open_table(path, listener=listener).read()
        return raw.cells(raw.find("question")).drop_nulls().cast(pl.String).to_list()
    lines = (line.strip() for line in read_text(path, listener).split("\n"))
    return [line for line in lines if line and (line[0] != "#" or line[-1] == "?")]
