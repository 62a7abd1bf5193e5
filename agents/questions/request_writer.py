"""The LLM that turns a question into a typed request or SQL, and mends it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from ...tools.answers.table_set import TableSet
from ...tools.sql.spellings import words_of
from ...tools.sql.table import identifier
from ..llm.prompt import Prompt
from .conversation import UserQuestion, clipped
from .guides import writer_guide
from .request_form import Refusal, Request, read_request, request_schema
from .settings import Profile
from .table_description import LONGEST_VALUE, TableDescription, as_json


@dataclass(frozen=True)
class Feedback:
    """What a model is told of a request that it wrote."""

    request: Request
    text: str

    @classmethod
    def on_error(cls, request: Request, error: str) -> "Feedback":
        return cls(request, f"It failed: {error}\nWrite it again, mended.")

    @classmethod
    def on_checks(cls, request: Request, faults: Sequence[str]) -> "Feedback":
        found = "\n".join(f"- {fault}" for fault in faults)
        advice = "Mend it. If the question does mean it so, give the same request again."
        return cls(request, f"It ran, and a check on the data found:\n{found}\n{advice}")

    @classmethod
    def on_difference(cls, request: Request, result: Any, own: Any) -> "Feedback":
        text = (
            f"Its result: {clipped(result)}\nAn answer read from the rows, without a query: "
            f"{clipped(own)}\nThey differ, and either may be wrong. Work the answer out from the "
            "rows. If your request misreads the question or the cells, or gives more or less than "
            "was asked, mend it. Otherwise give it again unchanged. Never write an answer into it."
        )
        return cls(request, text)


class RequestWriter:
    """Writes the prompts for one source. All but their last lines are the same, to be cached."""

    def __init__(
        self, tables: TableSet, description: TableDescription, profile: Profile, *, sql: bool
    ) -> None:
        self.tables, self.description, self.profile, self.sql = tables, description, profile, sql

    @property
    def shows_rows(self) -> bool:
        return self.description.rows is not None and not self.profile.short_prompts

    def request(
        self,
        question: UserQuestion,
        feedback: Sequence[Feedback] = (),
        *,
        rows: bool = True,
        texts: Sequence[str] = (),
    ) -> Prompt[Request | Refusal]:
        """Small tables are shown whole, unless `rows` is false: real cells are seldom tidy.

        `texts` name what the model may ask to have read for more columns.
        """
        told = [f"You wrote: {given.request.text}\n{given.text}" for given in feedback]
        about, asked = self.knowledge(question, told, rows=rows)
        parts = [about, self._example_lines, asked]
        if self.profile.short_prompts:
            # A small model goes by the pattern, so nothing parts the examples from the question.
            background, mark, rest = asked.partition(f"\nQ: {question.text}")
            parts = [about, background, self._example_lines + mark + rest]
        several = len(self.tables.tables) > 1
        return Prompt(
            "write_request",
            "\n\n".join(filter(None, [*parts, *told])),
            partial(read_request, tables=self.tables, sql=self.sql),
            writer_guide(
                sql=self.sql, several=several, short=self.profile.short_prompts, texts=texts
            ),
            request_schema(self.tables, sql=self.sql, read_text=bool(texts)),
            max_tokens=self.profile.reply_limit(512),
        )

    def knowledge(
        self, question: UserQuestion, told: Sequence[str] = (), *, rows: bool = True
    ) -> tuple[str, str]:
        """What is said of the tables, and the question with its background."""
        if rows and self.shows_rows:
            about = self.description.with_rows()
        else:
            about = self.description.with_samples(" ".join([question.said, *told]))
        lines = [*question.background(self.tables.today), f"Q: {question.text}"]
        if mentions := self.description.mentions(question.text):
            lines.append(f"(Values that occur in it: {'; '.join(mentions)}.)")
        return about, "\n".join(lines)

    @cached_property
    def _example_lines(self) -> str:
        lines = [f"Q: {q}\n{as_json({'request': form})}" for q, form in self._examples()]
        return "\n".join(["Examples:", *lines]) if lines else ""

    def _examples(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """In the table's own words, which teach more than another table's would."""
        shown = self.tables.shown()
        name = self.tables.main if self.tables.main in shown else next(iter(shown))
        table = shown[name].table.sample
        fields = [f for f in table.fields.values() if f.name not in table.private][:50]
        place = {"table": name} if len(shown) > 1 else {}
        rows = f"rows of {words_of(name)}" if place else "rows"
        cells = [
            (f.sql_name, value)
            for f in sorted(fields, key=lambda f: f.name == table.label)
            if f.type == "text" and not f.holds_lists
            for value in table.frame[f.name].head(1).drop_nulls()
            if len(value) <= LONGEST_VALUE and value.isprintable()
        ][:2]
        tests = [_test(column, "=", value) for column, value in cells]
        said = [f"{words_of(column)} is {value}" for column, value in cells]
        if tests:
            yield f"Count the {rows} where {said[0]}.", {"do": "count", **place, "where": tests[0]}
        if len(tests) > 1:
            asked = f"List the {rows} where {said[0]} or {said[1]}."
            yield asked, {"do": "list", **place, "where": {"or": tests}}
        measures = [f for f in fields if f.name not in shown[name].primary_key]
        number = next((f.sql_name for f in measures if f.type in ("integer", "number")), None)
        if number is None:
            return
        named, above = words_of(number), _test(number, ">", 5)
        top: dict[str, Any] = {
            "do": "highest",
            **place,
            "column": number,
            "n": 1,
            "columns": [],
            "where": None,
        }
        yield f"Of the {rows}, which has the highest {named}?", top
        if tests:
            asked = f"Add up {named} over the {rows} where {said[0]} and {named} is above 5."
            yield (
                asked,
                {"do": "sum", **place, "column": number, "where": {"and": [tests[0], above]}},
            )
        if self.sql:
            column, source = identifier(number), identifier(name)
            sql = f"SELECT max({column}) - min({column}) FROM {source}"
            yield (
                f"Over the {rows}, how far apart are the extremes of {named}?",
                {"do": "sql", "sql": sql},
            )


def _test(column: str, op: str, value: Any) -> dict[str, Any]:
    return {"column": column, "op": op, "value": value}
