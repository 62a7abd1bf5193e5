"""The LLM that turns a question into a typed request or SQL, and mends it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...tools.answers.table_set import TableSet
from ..llm.prompt import Prompt
from .conversation import UserQuestion, clipped
from .guides import NOTES_USED, Offer, text_offer, writer_guide
from .request_form import ModelRefusal, Request, read_request, request_schema
from .settings import AskSettings, Profile
from .table_description import TableDescription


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
        self,
        tables: TableSet,
        description: TableDescription,
        profile: Profile,
        settings: AskSettings,
    ) -> None:
        self.tables, self.description, self.profile = tables, description, profile
        dialect = None if settings.requests_only else tables.dialect
        self.offer = Offer(dialect, len(tables.shown()) > 1, profile.short_prompts, settings.bare)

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
    ) -> Prompt[Request | ModelRefusal]:
        """Small tables are shown whole, unless `rows` is false: real cells are seldom tidy.

        `texts` name what the model may ask to have read for more columns.
        """
        told = [f"You wrote: {given.request.text}\n{given.text}" for given in feedback]
        about, asked = self.knowledge(question, told, rows=rows)
        offer, notes = self.offer, question.notes
        parts = [about, text_offer(texts), asked, NOTES_USED * bool(notes), *told]
        if offer.only_sql:
            # A small model uses whatever stands near the question, even today's date.
            background, mark, rest = asked.rpartition(f"\nQ: {question.text}")
            parts[:3] = [background, about, self._pattern + mark + rest]
        gist = None
        if lasting := self.description.lasting:  # So that new rows do not call for a new query.
            gist = "\n".join(
                [lasting, *question.background(self.tables.today), question.text, *told]
            )
        return Prompt(
            "write_request",
            "\n\n".join(filter(None, parts)),
            partial(read_request, tables=self.tables, sql=offer.dialect is not None, notes=notes),
            writer_guide(offer),
            request_schema(self.tables, offer, read_text=bool(texts), notes=bool(notes)),
            max_tokens=self.profile.reply_limit(512),
            expected_tokens=60 + 60 * offer.assumptions,
            gist=gist,
        )

    @property
    def _pattern(self) -> str:
        """An example that shows how a table is named, and has no value to copy."""
        name, queried = next(iter(self.tables.shown().items()))
        sql = f"SELECT * FROM {queried.table.table_identifier(name)}"
        return f"Q: Show everything.\n{json.dumps({'request': {'do': 'sql', 'sql': sql}})}"

    def knowledge(
        self, question: UserQuestion, told: Sequence[str] = (), *, rows: bool = True
    ) -> tuple[str, str]:
        """What is said of the tables, and the question with its background."""
        if rows and self.shows_rows:
            about = self.description.with_rows()
        else:
            about = self.description.with_samples(" ".join([question.given, *told]))
        lines = [*question.background(self.tables.today), f"Q: {question.text}"]
        if mentions := self.description.mentions(question.text):
            lines.append(f"(Values that occur in it: {'; '.join(mentions)}.)")
        return about, "\n".join(lines)
