"""What a run has planned for its table, so that no question is planned or paid for twice."""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from ...store.base.errors import InputError
from ...store.files.manifest import Format
from ...store.runs.run_folder import RunFolder
from ...store.text.columns import ColumnSpec
from ..sql.plain_words import describe_condition
from ..sql.query import Condition

_FILE = "plans.json"


def _forget_borrowed_layout(plans: dict[str, Any]) -> dict[str, Any]:
    """Format 1 could take its table from a run of `tabulate` nearby. Such a run plans its own."""
    return {} if (plans.get("layout") or {}).get("lender") else plans


FORMAT = Format("plan", _forget_borrowed_layout)


class RowLayout(BaseModel):
    """The first table that is built from some texts. Later columns join its rows."""

    columns: tuple[ColumnSpec, ...]
    rows_are: str | None = None
    row_per: str | None = None
    key: str | None = None
    named_by: str | None = None
    chunk_size: int | None = None
    batched: bool = False
    """Whether short texts share a call, and each value comes with its quote."""

    @property
    def summary(self) -> str:
        row = f"One row is {self.rows_are}. " if self.rows_are else ""
        key = f" Rows with the same {self.key} are joined." if self.key else ""
        return f"{row}The table has {_spelled(self.columns)}.{key}"


class Addition(BaseModel):
    """Columns that a question needs, and the rows for which it needs them."""

    model_config = ConfigDict(frozen=True)

    table: str
    text_column: str | None = None
    """None for the texts behind a built table."""
    columns: tuple[ColumnSpec, ...]
    where: Condition | None = None

    @property
    def summary(self) -> str:
        where = f", where {describe_condition(self.where)}" if self.where else ""
        return f"Add {_spelled(self.columns)}{where}." if self.columns else "No column is added."


def _spelled(columns: tuple[ColumnSpec, ...]) -> str:
    return ", ".join(f"{column.name}:{column.type_name}" for column in columns)


class QuestionPlan(BaseModel):
    additions: list[Addition] = []
    asked_for: bool = False
    """Whether the LLM that writes the query has had its one turn to ask for columns."""
    summary: str = ""
    call: str | None = None


class Plans(BaseModel):
    layout: RowLayout | None = None
    questions: dict[str, QuestionPlan] = {}

    @classmethod
    def read(cls, run: Path) -> Self:
        try:
            stored = dict(json.loads((run / _FILE).read_bytes())) if (run / _FILE).exists() else {}
            return cls.model_validate(FORMAT.migrated(stored, stored.get("format", 1), run / _FILE))
        except InputError:
            raise
        except (OSError, AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"The run folder {run} is damaged: {_FILE} is unreadable. Delete that file to plan "
                "the table again.",
                file=str(run / _FILE),
            ) from error

    def write(self, run: RunFolder) -> None:
        run.write_json(_FILE, {"format": FORMAT.number, **self.model_dump(mode="json")})

    def added(self) -> dict[tuple[str, str], ColumnSpec]:
        """The columns that any question added, by their table and their name in lower case."""
        return {
            (addition.table, column.name.lower()): column
            for plan in self.questions.values()
            for addition in plan.additions
            for column in addition.columns
        }
