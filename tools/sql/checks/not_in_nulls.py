"""NOT IN against a list that holds a null. No row can pass such a test."""

from collections.abc import Iterator

from sqlglot import exp

from ....store.base.wording import counted
from ..selects.rewriting import Node, edited, fill
from .check import Finding
from .subject import Subject

_ADVICE = "Leave the nulls out of the list."


def not_in_nulls(subject: Subject) -> Iterator[Finding]:
    for test, _ in subject.tests(exp.In, exp.NEQ):
        if (listed := _excluded(test)) is None:
            continue
        if isinstance(listed, list):
            known = [value for value in listed if not isinstance(value, exp.Null)]
            if len(known) == len(listed):
                continue
            counts, mended = [len(listed), len(known)], test.copy()
            mended.set("expressions", [value.copy() for value in known])
        else:
            named = exp.CTE(this=listed.copy(), alias=exp.TableAlias(this="listed", columns=["v"]))
            values = exp.select("v").from_("listed")
            values.set("with_", exp.With(expressions=[named]))
            query = exp.select("count(*)", "count(v)").from_(values.subquery("each_value"))
            if not (counts := subject.counts(query, test) or []):
                continue
            mended = edited(test, (listed, values.where(fill("NOT v IS NULL"))))
        nulls, tested = counts[0] - counts[1], subject.statement.written(test.this)
        found = {"values": counts[0], "nulls": nulls}
        among = f"the {counted(counts[0], 'value')} that {tested} must not be in"
        if nulls and subject.changes((test, mended)):
            text = f"There {'is' if nulls == 1 else 'are'} {counted(nulls, 'null')} among {among}"
            yield Finding("not_in_nulls", False, f"{text}, so no row passes.", found, _ADVICE)
        else:
            yield Finding("not_in_nulls", True, f"No null among {among} changes the result.", found)


def _excluded(test: Node) -> Node | list[Node] | None:
    """The sub-query or the values after NOT IN, or after <> ALL."""
    if isinstance(test, exp.NEQ):
        every = test.expression.this if isinstance(test.expression, exp.All) else None
        return every.unnest() if isinstance(every, exp.Query) else None
    around = test.parent
    while isinstance(around, exp.Paren):
        around = around.parent
    if not isinstance(around, exp.Not) or isinstance(test.this, exp.Tuple):
        return None
    return query.unnest() if (query := test.args.get("query")) else test.expressions
