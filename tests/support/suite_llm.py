"""A scripted LLM that knows a made suite."""

import re

from support.query_llm import request, text_of, where

_ACTIONS = {"retrieval": "list", "deletion": "delete", "projection": "show"}


def as_form(gold):
    """A stored request as a model would write it."""

    def condition(part):
        if hasattr(part, "conditions"):
            return {part.op: [condition(inner) for inner in part.conditions]}
        return where(part.column, part.op, part.values[0])

    exists = "none_exists" if gold.negated else "exists"
    do = gold.order or (_ACTIONS | {"existence": exists}).get(gold.kind, gold.kind)
    changes = [change.model_dump() for change in gold.changes]
    return request(do, condition(gold.where), column=gold.column, columns=gold.columns, set=changes)


def oracle(suite, spoil=lambda row: row):
    """Knows the table and the requests, and answers directly only from a `|` table."""
    questions = {q.question: q for q in suite.questions}

    def script(asked):
        if asked.step == "extract_rows":
            return spoil(next(r for r in suite.reference.rows if r["name"] in text_of(asked)))
        if asked.step == "write_request":
            return as_form(
                questions[re.findall("^Q: (.*)", asked.prompt, re.MULTILINE)[-1]].request
            )
        if asked.step is None:
            return suite.facts["table"]
        if asked.step == "find_evidence" or "|" not in asked.prompt:
            return {"answer": None}
        gold = questions[re.search("Question: (.*)", asked.prompt)[1]]
        return {"answer": gold.answer, "rationale": gold.rationale}

    return script
