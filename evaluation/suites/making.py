"""Making a suite from a table, with no LLM: seeded requests, their wordings and gold answers."""

import random
from typing import Any, Literal, get_args

import polars as pl

from ...store.base.errors import InputError, check_choice
from ...store.base.events import Listener, Notice
from ...store.base.wording import option_name
from ...store.text.columns import ColumnSpec
from ...tools.answers.queried_table import QueriedTable
from ...tools.answers.table_set import TableSet
from ...tools.sql.compiler import compile_request
from ...tools.sql.query import Change, Comparison, Condition, Logic, Query
from ...tools.sql.spellings import words_of
from .domains import SOCCER, domain_of
from .facts import render_facts
from .formats import Question, Reference, Suite, SuiteKind, reference_table
from .forms import FORMS, answer_in_form
from .reference import choose_reference
from .settings import SuiteSettings
from .wordings import WORDINGS, word

KINDS: tuple[SuiteKind, ...] = get_args(SuiteKind)
Joining = Literal["single", "and", "or", "difference"]
_JOININGS: tuple[Joining, ...] = ("and", "or", "difference")
_ATTEMPTS, _LONGEST_LITERAL = 30, 60


def make_suite(frame: pl.DataFrame, key: str, settings: SuiteSettings, listener: Listener) -> Suite:
    for kind in settings.kinds:
        check_choice(option_name("kind"), kind, KINDS)
    reference = choose_reference(frame, key, settings.entities, settings.seed, listener)
    maker = _Maker(reference, settings)
    wanted = set(settings.kinds or KINDS)
    kinds = [k for k in KINDS if k in wanted and (maker.numeric or k not in ("sum", "superlative"))]
    if not kinds:
        raise InputError("Sums and superlatives need a column of numbers, and the table has none.")
    if len(kinds) < len(wanted):
        listener(
            Notice("The table has no column of numbers, so there are no sums or superlatives.")
        )
    with maker.tables:
        questions = [
            question
            for group in range(-(-settings.questions // WORDINGS))
            for question in maker.questions(kinds[group % len(kinds)], group, group // len(kinds))
        ]
    return Suite(
        reference, render_facts(reference.rows, key, maker.domain, settings.seed), questions
    )


class _Maker:
    def __init__(self, reference: Reference, settings: SuiteSettings) -> None:
        self.rows, self.key, self.settings = reference.rows, reference.key, settings
        self.table = reference_table(reference)
        self.tables = TableSet.of(QueriedTable(self.table, ""))
        self.domain = domain_of([column.name for column in reference.columns])
        self.rng = random.Random(f"questions {settings.seed}")
        self.others = [c for c in reference.columns[1:] if self._values(c)]
        if not self.others:
            raise InputError(
                f"The chosen rows have no value besides their key. Raise {option_name('entities')}."
            )
        self.numeric = [c for c in self.others if c.type in ("int", "float")]
        self.testable = [c for c in self.others if self._is_testable(c)] or self.others
        self.seen: set[Query] = set()

    def questions(self, kind: SuiteKind, group: int, turn: int) -> list[Question]:
        """The `turn`th request of a kind. Counts and logics cycle, so all their pairs come up."""
        counts = self.settings.conditions or (1, 2, 3, 4, 5)
        count, joining = counts[(turn + 1) % len(counts)], _JOININGS[turn % 3]
        empty = (
            turn % 2 == 1
            if kind == "existence"
            else kind in ("retrieval", "count") and turn % 10 == 9
        )
        best: tuple[int, Query, Joining, int] | None = None
        for _ in range(_ATTEMPTS):
            where, logic, tests = self._condition(count, joining, empty)
            request = self._request(kind, where, turn)
            flaws = 2 * (self._finds_rows(where, request.column) == empty) + (request in self.seen)
            if best is None or flaws < best[0]:
                best = flaws, request, logic, tests
            if not flaws:
                break
        assert best is not None
        _, request, logic, tests = best
        self.seen.add(request)
        sql = compile_request(request, self.table)
        answer, rationale = answer_in_form(self.tables, request, FORMS[kind])
        return [
            Question(
                id=f"{kind}-{turn}-{'abc'[wording]}",
                question=word(request, wording, self.key, self.domain),
                form=FORMS[kind],
                kind=kind,
                group=group,
                wording=wording,
                conditions=tests,
                logic=logic,
                request=request,
                sql=sql,
                parameters=[],
                answer=answer,
                rationale=rationale,
            )
            for wording in range(WORDINGS)
        ]

    def _finds_rows(self, where: Condition, column: str | None) -> bool:
        if column is not None:
            known = Logic(op="not", conditions=(Comparison(column=column, op="missing"),))
            where = Logic(op="and", conditions=(where, known))
        return bool(self.tables.select_request(Query(kind="existence", where=where)).item())

    def _request(self, kind: SuiteKind, where: Condition, turn: int) -> Query:
        if kind in ("sum", "superlative"):
            order = None if kind == "sum" else ("highest", "lowest")[turn % 4 == 3]
            # A sum of years is not a question that anyone asks.
            amounts = [c for c in self.numeric if kind != "sum" or words_of(c.name) != "year"]
            column = self.rng.choice(amounts or self.numeric).name
            return Query.model_validate(
                {"kind": kind, "where": where, "column": column, "order": order}
            )
        column = self.rng.choice([c for c in self.others if not c.many] or self.others).name
        if kind == "update":
            return Query(kind=kind, where=where, changes=(Change(column=column, value=None),))
        if kind == "projection":
            return Query(kind=kind, where=where, columns=(self.key, column))
        return Query(kind=kind, where=where, negated=kind == "existence" and turn % 4 >= 2)

    def _condition(
        self, count: int, joining: Joining, empty: bool
    ) -> tuple[Condition, Joining, int]:
        """Tests that must all hold take their values from one row, so that some row meets them."""
        rng = self.rng
        if empty:
            count, joining = max(count, 2), "and" if joining == "or" else joining
        anchor = rng.choice(
            [r for r in self.rows if any(r[c.name] is not None for c in self.testable)]
        )
        known = [column for column in self.testable if anchor[column.name] is not None]
        columns = rng.sample(known, min(count, len(known)))
        if joining == "or":
            columns += rng.choices(known, k=count - len(columns))
        tests: list[Condition] = [
            self._test(
                c, rng.choice(self._values(c)) if joining == "or" or empty else anchor[c.name]
            )
            for c in columns
        ]
        tests = list(dict.fromkeys(tests))
        if len(tests) == 1:
            return tests[0], "single", 1
        if joining == "difference":
            excluded = self._test(columns[-1], rng.choice(self._values(columns[-1])))
            tests[-1] = Logic(op="not", conditions=(excluded,))
        return (
            Logic(op="or" if joining == "or" else "and", conditions=tuple(tests)),
            joining,
            len(tests),
        )

    def _test(self, column: ColumnSpec, value: Any) -> Comparison:
        """A test that this value passes. As in the paper, soccer has only equalities."""
        if column.many:
            return Comparison(column=column.name, op="has", values=(self.rng.choice(value),))
        if _is_email(value):
            return Comparison(
                column=column.name, op="ends_with", values=(value[value.index("@") :],)
            )
        if column.type in ("int", "float", "date") and self.domain is not SOCCER:
            bound = self.rng.choice(self._values(column))
            if bound != value:
                return Comparison(
                    column=column.name, op=">" if value > bound else "<", values=(bound,)
                )
        return Comparison(column=column.name, op="=", values=(value,))

    def _values(self, column: ColumnSpec) -> list[Any]:
        return [row[column.name] for row in self.rows if row[column.name] is not None]

    def _is_testable(self, column: ColumnSpec) -> bool:
        """Text that no two rows share only names a row a second time."""
        values = self._values(column)
        if column.many or column.type not in ("text", "name") or all(map(_is_email, values)):
            return True
        return len(set(values)) < len(values) and max(map(len, values)) <= _LONGEST_LITERAL


def _is_email(value: Any) -> bool:
    return isinstance(value, str) and value.count("@") == 1 and " " not in value
