"""The LLM that answers by itself, from a table or from text."""

from dataclasses import dataclass
from typing import Any, Literal

from ...tools.sql.pipe_table import write_pipe_table
from ...tools.sql.table import Table
from ..llm.cleaning import json_object
from ..llm.prompt import Prompt
from ..llm.tokens import count_tokens
from .schemas import JsonSchema, array, either, nullable, of_type, record
from .settings import Profile

Form = Literal["names", "name", "number", "verdict", "pairs"]
"""The shapes in which a suite's question can ask to be answered."""

_SCALAR = either(*map(of_type, ("number", "string", "boolean", "null")))
_OWN_ANSWER = """\
Answer the question from the table alone, as JSON: {{"answer": ...}}. Give a number, true or \
false, a list of values, or a list of rows, each a list. Name a row by its {label}. If asked to \
delete or change rows, list those rows. An empty cell is unknown. If the table cannot answer, \
give null."""
_FROM_FACTS = "Answer the question from the facts alone, as JSON."
_NAMES = array(of_type("string"))
_FORMS: dict[str, tuple[str, JsonSchema]] = {
    "names": ('{"answer": [the names]}', _NAMES),
    "name": ('{"answer": the name}', of_type("string")),
    "number": ('{"answer": the number}', of_type("number")),
    "verdict": (
        '{"answer": true or false, "rationale": [the names of those that meet the conditions]}',
        of_type("boolean"),
    ),
    "pairs": (
        '{"answer": [[name, value], ...]}',
        array(array(nullable(either(of_type("string"), of_type("number"))))),
    ),
}


@dataclass(frozen=True)
class OwnAnswer:
    value: Any
    rationale: Any = None


def table_for_prompt(table: Table, most_tokens: int) -> str | None:
    """The whole table with `|` between cells; None if it is too big."""
    shown = [name for name in table.fields if name not in table.private]
    if len(table) * len(shown) > most_tokens:
        return None
    rows = zip(*(table.frame[name].to_list() for name in shown), strict=True)
    text = write_pipe_table(shown, rows)
    return text if len(text) <= 10 * most_tokens and count_tokens(text) <= most_tokens else None


def answer_from_table(text: str, label: str, question: str, profile: Profile) -> Prompt[OwnAnswer]:
    schema = record({"answer": either(_SCALAR, array(either(_SCALAR, array(_SCALAR))))})
    return Prompt(
        "answer_from_table",
        f"{text}\n\nQuestion: {question}",
        _read,
        _OWN_ANSWER.format(label=label),
        schema,
        max_tokens=profile.reply_limit(256),
        divisible=True,
    )


def answer_from_facts(facts: str, question: str, form: Form) -> Prompt[OwnAnswer]:
    """A reply that runs too long is not asked for again: it is the model's answer, and wrong."""
    shape, answer = _FORMS[form]
    schema = record({"answer": answer} | ({"rationale": _NAMES} if form == "verdict" else {}))
    prompt = f"{facts}\n\nQuestion: {question}\nReply as {shape}."
    return Prompt("answer_directly", prompt, _read, _FROM_FACTS, schema, 0.0, 4096, divisible=True)


def pre_instruction(facts: str, plural: str, columns: list[str]) -> Prompt[str]:
    """The paper's first step: the model writes the facts out as a table."""
    prompt = (
        f"{facts}\n\nCreate a table of these {plural}, with one row for each and | between the "
        f"cells. Reply with the table alone. Its header is:\n{write_pipe_table(columns, [])}"
    )
    expected = count_tokens(facts) * 2 // 3
    return Prompt(
        "pre_instruction",
        prompt,
        str,
        max_tokens=max(1024, 4 * expected),
        expected_tokens=expected,
        divisible=True,
    )


def _read(reply: str) -> OwnAnswer:
    found = json_object(reply)
    if "answer" not in found:
        raise ValueError('it has no "answer"')
    return OwnAnswer(found["answer"], found.get("rationale"))
