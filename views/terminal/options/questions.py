"""The command-line options that say how a table is built from text."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ....agents.questions.settings import Extraction
from .groups import option

_PANEL = "Building a table from text"


def _text(text: str, metavar: str | None = None) -> Any:
    return option(text, metavar, _PANEL)


SmallModel = Annotated[
    bool,
    typer.Option(
        "--small-model",
        help="For a very small LLM: short prompts and replies, and cells chosen from the text.",
        rich_help_panel="LLM",
    ),
]


@dataclass(frozen=True)
class ExtractionOptions:
    columns: Annotated[
        str | None,
        _text("As in name,club,number:int, or a JSON or TOML file. By default, proposed.", "LIST"),
    ] = None
    recall: Annotated[
        str | None, _text("With no source, take the rows from the LLM's own knowledge.", "TOPIC")
    ] = None
    key: Annotated[str | None, _text("Names the rows; those that share it merge.", "COL")] = None
    text_column: Annotated[str | None, _text("Read the text from this column.", "COL")] = None
    id: Annotated[str | None, _text("The column that identifies each text.", "COL")] = None
    keep: Annotated[list[str] | None, _text("Copy this column into the table.", "COL")] = None
    row_per: Annotated[
        Literal["text", "paragraph"] | None, _text("Take exactly one row from each.")
    ] = None
    rows_are: Annotated[str | None, _text('What one row is, as in "an incident".', "TEXT")] = None
    merge: Annotated[
        list[str] | None, _text("Have the LLM group this column's spellings of one thing.", "COL")
    ] = None
    corrections: Annotated[Path | None, _text("A table of cells to override.", "FILE")] = None
    drop_unsupported: Annotated[
        bool,
        typer.Option(
            "--drop-unsupported",
            help="Leave out values that the text does not support.",
            rich_help_panel=_PANEL,
        ),
    ] = False
    limit: Annotated[int | None, _text("Only the first N texts, or N recalled rows.", "N")] = None
    chunk_size: Annotated[int, _text("Characters in one request.", "N")] = Extraction.chunk_size
    small_model: SmallModel = False
