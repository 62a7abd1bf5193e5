"""Reading the questions that someone wrote, from JSON Lines or from a table."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....agents.llm.cleaning import encodable
from ....store.base.errors import InputError
from ....store.base.events import Listener
from ....store.base.wording import quoted
from ....store.tables.names import normalize_name
from ....store.tables.options import ReadOptions
from ....store.tables.source import open_table
from ....tools.sql.literals import spelled
from ....tools.sql.table import json_value
from ..formats import ImportedQuestion
from ..lines import Line, read_lines
from .scoring import WHOLE_SUITE

_NAME = "the questions"


@dataclass(frozen=True)
class WrittenQuestion:
    question: ImportedQuestion
    line: Line


def read_questions(source: Any, options: ReadOptions, listener: Listener) -> list[WrittenQuestion]:
    """`source` is a file, a frame or a list of mappings. An id is by default a number from 1."""
    found: dict[str, WrittenQuestion] = {}
    tags: dict[str, str] = {}
    for number, line in enumerate(_records(source, options, listener), 1):
        written = WrittenQuestion(_question(line, number), line)
        if (tag := written.question.tag) == WHOLE_SUITE:
            raise line.error(f"{tag!r} names the whole suite. Choose another tag.", "tag")
        written.question.tag = tag and tags.setdefault(normalize_name(tag), tag)
        if (first := found.setdefault(written.question.id, written)) is not written:
            text = f"the id {quoted(first.question.id)} is also that of {line.unit}"
            raise line.error(f"{text} {first.line.number}. Ids must differ.", "id")
    if not found:
        raise InputError(f"There is no question in {source if is_file(source) else _NAME}.")
    return list(found.values())


def is_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _records(source: Any, options: ReadOptions, listener: Listener) -> Iterator[Line]:
    if is_file(source) and Path(source).suffix.lower() in (".jsonl", ".ndjson"):
        # Not as a table, whose columns could not hold a number here and a list there.
        yield from read_lines(Path(source).expanduser())
    elif isinstance(source, list) and all(isinstance(item, Mapping) for item in source):
        yield from (Line(dict(item), _NAME, at, "item") for at, item in enumerate(source))
    else:
        raw = open_table(source, options, listener, name=_NAME).read()
        raw.find("question"), raw.find("table")
        for number, row in zip(raw.lines.tolist(), raw.frame.iter_rows(named=True), strict=True):
            cells = {name: _unpacked(cell) for name, cell in row.items()}
            yield Line(cells, raw.name, number, raw.unit)


def _unpacked(cell: Any) -> Any:
    """A cell holds a list as JSON."""
    if isinstance(cell, str) and cell.startswith("["):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def _question(line: Line, number: int) -> ImportedQuestion:
    fields = {normalize_name(str(name)): json_value(cell) for name, cell in line.fields.items()}

    def text(name: str) -> str | None:
        cell = fields.get(name)
        return None if cell is None else encodable(spelled(cell)).strip() or None

    question, table, answer = text("question"), text("table"), fields.get("answer")
    if question is None or table is None:
        name = "question" if question is None else "table"
        raise line.error(f"there is no `{name}`.", name)
    answer = None if answer == "" else answer
    if answer is None and text("sql") is None:
        raise line.error("give the gold query as `sql`, or the gold answer as `answer`.")
    return ImportedQuestion(
        id=text("id") or str(number),
        question=question,
        table=table,
        evidence=text("evidence"),
        tag=text("tag"),
        sql=text("sql"),
        answer=answer,
    )
