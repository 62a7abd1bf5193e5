"""The same facts at each level of structure, from free text to a table."""

import json
import random
import re
from typing import Any

from ...store.base.errors import InputError
from ...tools.sql.literals import spelled
from ...tools.sql.pipe_table import write_pipe_table
from ...tools.sql.spellings import words_of
from .domains import Domain

LEVELS = ("natural", "order_fixed", "template", "table", "json", "quarter", "half")
Row = dict[str, Any]
Span = tuple[int, int]
_TABLE_PARTS = {"table": 1, "half": 2, "quarter": 4}


def render_facts(rows: list[Row], key: str, domain: Domain, seed: int) -> dict[str, str]:
    """Text has a paragraph for each row, and says nothing of an empty cell."""
    rng = random.Random(f"facts {seed}")
    natural = [_natural(row, key, domain, rng) for row in rows]
    header = list(rows[0])

    def table(count: int) -> str:
        return write_pipe_table(header, (list(row.values()) for row in rows[:count]))

    def partly(count: int) -> str:
        return "\n\n".join([*natural[count:], table(count)])

    return {
        "natural": "\n\n".join(natural),
        "order_fixed": "\n\n".join(_in_order(row, key, domain, rng) for row in rows),
        "template": "\n\n".join(_in_order(row, key, domain, None) for row in rows),
        "table": table(len(rows)),
        "json": "[\n" + ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows) + "\n]",
        **{level: partly(len(rows) // _TABLE_PARTS[level]) for level in ("quarter", "half")},
    }


def fact_spans(level: str, text: str, entities: int) -> tuple[list[Span], list[Span]]:
    """Where each entity's facts stand in a level's text, in the rows' order; and its header."""
    lines = [line.span() for line in re.finditer(".+", text)]
    header: list[Span] = []
    if level == "json":
        lines = lines[1:-1]
    elif level in _TABLE_PARTS:
        prose = entities - entities // _TABLE_PARTS[level]
        header, lines = lines[prose : prose + 1], lines[prose + 1 :] + lines[:prose]
    if len(lines) != entities:
        raise InputError(
            f"The suite's facts at the level {level!r} are not a line for each entity."
        )
    return lines, header


def series(parts: list[str], word: str = "and") -> str:
    """ "a, b and c"."""
    return f" {word} ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _natural(row: Row, key: str, domain: Domain, rng: random.Random) -> str:
    columns = _known(row, key)
    rng.shuffle(columns)
    subject = _subject(row, key, domain)
    if len(columns) > 1 and rng.random() < 0.4 and not isinstance(row[columns[0]], bool):
        wording = domain.wording(columns[0])
        if wording.openers:
            opener = _fill(rng.choice(wording.openers), row[columns.pop(0)], wording.lower)
            subject = f"{opener}, {subject}"
    predicates = [_predicate(column, row[column], domain, rng) for column in columns]
    sentences: list[str] = []
    while predicates or not sentences:
        count = rng.choice((2, 3))
        sentences.append(_sentence(subject, predicates[:count]))
        subject, predicates = rng.choice(domain.pronouns), predicates[count:]
    return " ".join(sentences)


def _in_order(row: Row, key: str, domain: Domain, rng: random.Random | None) -> str:
    predicates = [_predicate(column, row[column], domain, rng) for column in _known(row, key)]
    return _sentence(_subject(row, key, domain), predicates)


def _known(row: Row, key: str) -> list[str]:
    return [column for column, value in row.items() if column != key and value is not None]


def _subject(row: Row, key: str, domain: Domain) -> str:
    name = spelled(row[key])
    return name if isinstance(row[key], str) else f"the {domain.noun} with {words_of(key)} {name}"


def _sentence(subject: str, predicates: list[str]) -> str:
    sentence = f"{subject} {series(predicates) or 'is on the list'}."
    return (
        sentence.replace("the ", "The ", 1) if sentence.startswith("the entry with") else sentence
    )


def _predicate(column: str, value: Any, domain: Domain, rng: random.Random | None) -> str:
    if isinstance(value, bool):
        return f"is {'' if value else 'not '}marked as {words_of(column)}"
    wording = domain.wording(column)
    form = rng.choice(wording.predicates) if rng else wording.predicates[0]
    return _fill(form, value, wording.lower)


def _fill(form: str, value: Any, lower: bool) -> str:
    text = series([spelled(item) for item in value]) if isinstance(value, list) else spelled(value)
    text = text.lower() if lower else text
    return form.format(text, a=f"{'an' if text[:1].lower() in 'aeiou' else 'a'} {text}")
