"""The LLM that reconciles values: those from the parts of one text, and one thing's spellings."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from ...store.text.columns import ColumnSpec
from ...tools.extraction.claims import Claim
from ...tools.sql.literals import spelled
from ..llm.cleaning import json_object
from ..llm.prompt import Prompt
from .schemas import array, of_type, record
from .table_builder import ONLY_DATA, notes_on

_WEIGH = (
    "One long document was read in parts, and the parts gave different values for some fields. "
    "For each field, give the numbers of the candidates that are right for the document as a "
    "whole, judging by their passages. For a field with one value, give one number, or several "
    "only if the document really contradicts itself. For a list, give every item that belongs in "
    "it once, in its fullest form, and leave out short names and roles that stand for another "
    'item. Reply as JSON: {"field": [1], ...}.'
)
_GROUP = (
    "Find the numbered values that are different spellings, abbreviations or names of one and the "
    "same thing. Things that are only alike or related, such as a firm and its subsidiary, stay "
    'apart, and so does anything doubtful. Reply as JSON: {"groups": [[3, 1], ...]}, with the '
    "numbers of each group, its best spelling first. Leave out values that stand alone."
)
_LONGEST_VALUE = 200


def choose_values(
    candidates: Mapping[ColumnSpec, Sequence[Claim]],
) -> Prompt[dict[str, list[Claim]]]:
    """The request for the right ones among the claims that the parts of a text gave."""

    def parse(reply: str) -> dict[str, list[Claim]]:
        found = json_object(reply)
        return {
            column.name: [claims[at] for at in _places(found.get(column.name) or [], len(claims))]
            for column, claims in candidates.items()
        }

    lines = []
    for column, claims in candidates.items():
        lines.append(f"Field: {column.name}{notes_on(column)}")
        lines += [f"{number}. {_candidate(claim)}" for number, claim in enumerate(claims, 1)]
    schema = record({column.name: array(of_type("integer")) for column in candidates})
    return Prompt("choose_values", "\n".join(lines), parse, _WEIGH + ONLY_DATA, schema)


def _candidate(claim: Claim) -> str:
    (start, end), text = claim.passage, claim.chunk.document.text
    passage = " ".join(text[start:end].split())
    return f"{_json(spelled(claim.value))}, {start / len(text):.0%} of the way in: {passage}"


def propose_groups(column: str, spellings: Sequence[str]) -> Prompt[dict[str, str]]:
    """The request for the spelling that stands for each one in a group."""

    def parse(reply: str) -> dict[str, str]:
        groups = json_object(reply).get("groups")
        if not isinstance(groups, list):
            raise ValueError('it has no list under "groups"')
        merged: dict[str, str] = {}
        for group in groups:
            members = [spellings[at] for at in _places(group, len(spellings))]
            if twice := merged.keys() & members:
                raise ValueError(f"{_json(min(twice))} is in two groups")
            merged |= dict.fromkeys(members, members[0]) if members else {}
        return merged

    lines = (f"{n}. {_json(value[:_LONGEST_VALUE])}" for n, value in enumerate(spellings, 1))
    prompt = "\n".join([f"Values of the column {column}:", *lines])
    schema = record({"groups": array(array(of_type("integer")))})
    return Prompt("merge_spellings", prompt, parse, _GROUP, schema, max_tokens=4096)


def _places(numbers: Any, count: int) -> list[int]:
    """Numbers that count from 1, as positions."""
    if not isinstance(numbers, list) or any(type(n) is not int or n < 1 for n in numbers):
        raise ValueError("each entry must be a list of the numbers given")
    if max(numbers, default=0) > count:
        raise ValueError(f"there is no number {max(numbers)}")
    return [number - 1 for number in dict.fromkeys(numbers)]


def _json(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)
