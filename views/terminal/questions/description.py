"""What `describe` prints."""

from ....store.base.wording import counted
from ....tools.answers.description import SourceDescription
from ..console import out, say, table

_WITHHELD = "Withheld from the LLM. "


def show_description(description: SourceDescription) -> None:
    for at, own in enumerate(description.tables):
        if at:
            say()
        alias = " (also data)" * (own.name == description.main != "data")
        rows = "" if own.rows is None else f"{counted(own.rows, 'row')}, "
        where = f", in {own.range}" if own.range else ""
        say(f"{own.name}{alias}: {rows}{counted(len(own.columns), 'column')}{where}", style="bold")
        for note in own.notes:
            say(f"Note: {note}")
        columns = [(c.name, c.type, _WITHHELD * c.withheld + c.note) for c in own.columns]
        out.print(table(["column", "type", "note"], columns))
        for text in own.reading:
            say(text, style="dim")
        for text in own.warnings:
            say(f"Warning: {text}", style="yellow")
    for text in description.skipped:
        say(text, style="dim")
