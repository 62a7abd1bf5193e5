"""A scripted LLM for text about players, and helpers to write its requests.

with LLMServer(Reader(requests={"How many?": request("count")})) as server:
    ask(TEXTS, "How many?", llm=server.llm(), columns=COLUMNS)
"""

import re
from dataclasses import dataclass, field

COLUMNS = {"name": str, "club": str, "number": int}
TEXTS = [
    "Ada Quill plays for Harbour FC and wears 10.",
    "Bo Ferré plays for Harbour FC and wears 7. Cy O'Neil plays for Mill Town and wears 10.",
    "Di Marsh plays for Mill Town.",
]
_PLAYER = re.compile(r"([A-Z]\w+ [\w']+) plays for ([\w ]+?)(?: and wears (\d+))?\.")


def request(do, where=None, **fields):
    return {"request": {"do": do, **fields, "where": where}}


def where(column, op, value=None):
    return {"column": column, "op": op, "value": value}


def text_of(asked):
    return asked.prompt.rpartition("Text: ")[2]


def players(text):
    return [
        {"name": name, "club": club, "number": int(number) if number else None}
        for name, club, number in _PLAYER.findall(text)
    ]


@dataclass
class Reader:
    """Reads players perfectly, and looks up the rest by the question that a prompt holds."""

    requests: dict = field(default_factory=dict)
    answers: dict = field(default_factory=dict)

    def __call__(self, asked):
        if asked.step == "plan_columns":
            return {"columns": []}
        if asked.step in ("propose_columns", "plan_table"):
            types = {"name": "name", "club": "name", "number": "int"}
            return {"columns": [{"name": name, "type": kind} for name, kind in types.items()]}
        if asked.step == "extract_rows":
            rows = players(text_of(asked))
            return {"rows": rows} if "rows" in asked.schema["properties"] else rows[0]
        if asked.step == "write_request":
            return self.requests[asked.prompt.rpartition("\nQ: ")[2].partition("\n")[0]]
        if asked.step == "find_evidence":
            return {}
        question = asked.prompt.rpartition("Question: ")[2].partition("\n")[0]
        return {"answer": self.answers.get(question)}
