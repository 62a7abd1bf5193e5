"""A cell's value that the question names, and the query leaves out.

A small model answers "Which shops in Oslo cost under 50?" with `WHERE cost < 50`.
"""

from collections.abc import Iterator

from ....store.base.wording import counted
from ..spellings import normalize_value
from ..table import Place
from .check import Finding
from .subject import Subject

_ADVICE = "If the question is only about those rows, add that condition."
_SHORTEST = 3


def unused_value(subject: Subject) -> Iterator[Finding]:
    if (question := subject.question) is None:
        return
    query = normalize_value(subject.result.sql.replace("''", "'"))
    for table in dict.fromkeys(subject.statement.tables.values()):
        for field, value in table.sample.mentions(question):
            # A name has a capital, which a mere word that is also a cell has not.
            if len(value) < _SHORTEST or value.islower() or value not in question[1:]:
                continue
            if (values := len(table.sample.values(field))) == 1:
                continue
            said, place = f"The question names {value!r}", Place(table, field)
            if normalize_value(value) in query:
                yield Finding("unused_value", True, f"{said}, and so does the query.", {})
                continue
            among = f"one of {counted(values, 'value')} of {field.name!r}"
            text = f"{said}, {among}, and the query does not use it."
            yield Finding("unused_value", False, text, {"values": values}, _ADVICE, alone=place)
