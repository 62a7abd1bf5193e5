"""JSON Lines, as suites and answers files hold them."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ...store.base.errors import InputError
from ...store.base.events import warn
from ...store.files.atomic import PathLike, writing_file
from ...store.text.documents import read_text

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class Line:
    """One record, and where it stands."""

    fields: dict[str, Any]
    file: str
    number: int
    unit: str = "line"

    @property
    def place(self) -> str:
        return f"{self.file}, {self.unit} {self.number}"

    @property
    def kind(self) -> Any:
        return self.fields.get("type")

    def error(self, text: str, column: str | None = None) -> InputError:
        return InputError(f"{self.place}: {text}", file=self.file, line=self.number, column=column)

    def parse(self, model: type[M]) -> M:
        try:
            return model.model_validate(self.fields)
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join(map(str, first["loc"]))
            raise self.error(f"`{name}` is wrong ({first['msg'].lower()}).", name) from None


def read_lines(path: PathLike) -> Iterator[Line]:
    for number, text in enumerate(read_text(Path(path), warn).split("\n"), 1):
        if not text.strip():
            continue
        try:
            fields = json.loads(text)
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise Line({}, str(path), number).error("it is not a JSON object on one line.")
        yield Line(fields, str(path), number)


def typed_lines(kind: str, records: Iterable[BaseModel]) -> Iterator[dict[str, Any]]:
    return ({"type": kind, **r.model_dump(mode="json", exclude_defaults=True)} for r in records)


def write_lines(path: PathLike, lines: Iterable[dict[str, Any]]) -> None:
    text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
    with writing_file(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")
