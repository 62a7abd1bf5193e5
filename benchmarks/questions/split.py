"""Which questions may be tuned on, and which are set aside for the reported figures.

A source goes whole to one part, so that nothing learned about a database carries over. Of BIRD,
`formula_1` is set aside. Of any other set, it is the half of the sources whose names hash highest.
"""

import hashlib
import json
from pathlib import Path

PARTS = ("tuning", "set-aside")
SEED = 0


def set_aside(sources):
    if named := {source for source in sources if Path(source).stem == "formula_1"}:
        return named
    order = sorted(set(sources), key=lambda s: hashlib.sha256(f"{SEED}:{s}".encode()).digest())
    return set(order[len(order) // 2 :])


def questions(folder, part):
    """The lines of a folder's `questions.jsonl` that are in one of PARTS."""
    text = (Path(folder) / "questions.jsonl").read_text(encoding="utf-8")
    lines = [json.loads(line) for line in text.splitlines()]
    aside = set_aside([line["table"] for line in lines])
    wanted = dict(zip(PARTS, (False, True), strict=True))[part]
    return [line for line in lines if (line["table"] in aside) == wanted]
