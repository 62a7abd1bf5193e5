"""The LLM that answers by itself, from a table or from text."""

from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from ...tools.sql.pipe_table import write_pipe_table
from ..llm.cleaning import json_object
from ..llm.prompt import Prompt
from ..llm.tokens import count_tokens
from .conversation import UserQuestion
from .guides import reader_guide
from .schemas import JsonSchema, array, either, nullable, of_type, record
from .settings import Profile
from .table_description import TableDescription

Form = Literal["names", "name", "number", "verdict", "pairs"]
"""The shapes in which a suite's question can ask to be answered."""

_SCALAR = either(*map(of_type, ("number", "string", "boolean", "null")))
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


def answer_from_table(
    description: TableDescription, question: UserQuestion, today: date, profile: Profile
) -> Prompt[OwnAnswer]:
    """For tables whose rows fit in a prompt."""
    schema = record({"answer": either(_SCALAR, array(either(_SCALAR, array(_SCALAR))))})
    asked = "\n".join([*question.background(today), f"Question: {question.text}"])
    return Prompt(
        "answer_from_table",
        f"{description.for_reading()}\n\n{asked}",
        _read,
        reader_guide(short=profile.short_prompts),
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
