"""The columns of a table to build, from an option, a columns file or a Python mapping."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict

from ..base.errors import InputError, did_you_mean
from ..base.events import warn
from ..base.wording import option_name
from .documents import read_text

ColumnType = Literal["text", "name", "int", "float", "bool", "date"]
SOURCE_ID = "source_id"
ColumnsLike = str | os.PathLike[str] | Mapping[str, Any] | Iterable[Any]

_ALIASES = {
    "str": "text", "string": "text", "integer": "int", "number": "float", "boolean": "bool",
    "list": "list[text]",
}  # fmt: skip
_SETTINGS = ("name", "type", "values", "unit", "description")


class ColumnSpec(BaseModel):
    """What to take from the text for one column."""

    model_config = ConfigDict(frozen=True)

    name: str
    type: ColumnType = "text"
    """`name` is text that is a proper name."""
    many: bool = False
    """Whether a cell is a list."""
    values: tuple[str, ...] = ()
    """The allowed values; any, if there are none."""
    unit: str = ""
    description: str = ""

    @property
    def is_a_choice(self) -> bool:
        """Whether a cell is a yes or no, or one of a few values."""
        return not self.many and (self.type == "bool" or bool(self.values))

    @property
    def type_name(self) -> str:
        return f"list[{self.type}]" if self.many else self.type


def read_columns(given: ColumnsLike) -> tuple[ColumnSpec, ...]:
    """Read "name,number:int", a JSON or TOML file, a mapping from name to type, or a list."""
    place = option_name("columns")
    entries: Any = given
    if isinstance(given, os.PathLike) or (isinstance(given, str) and _names_a_file(given)):
        place, entries = os.fspath(given), _read_file(Path(given))
    elif isinstance(given, str):
        entries = [entry for entry in given.split(",") if entry.strip()]
    if isinstance(entries, Mapping):
        columns = [_column(name, entry, place) for name, entry in entries.items()]
    elif isinstance(entries, Iterable) and not isinstance(entries, str):
        columns = [_listed_column(entry, place) for entry in entries]
    else:
        columns = []
    if not columns:
        raise InputError(f"{place} names no column. Give them as in name,club,number:int.")
    check_names([column.name for column in columns], place)
    return tuple(columns)


def check_names(names: Iterable[str], place: str) -> None:
    """Refuse a name that is used twice, or that the table needs for itself."""
    seen = {SOURCE_ID}
    for name in names:
        if name.lower() in seen:
            reason = "holds each row's source" if name.lower() == SOURCE_ID else "is named twice"
            raise InputError(f"{place}: the column {name!r} {reason}. Choose another name.")
        seen.add(name.lower())


def _names_a_file(text: str) -> bool:
    return text.lower().endswith((".json", ".toml", ".yaml", ".yml", ".txt", ".csv"))


def _read_file(path: Path) -> Any:
    if path.suffix.lower() not in (".json", ".toml"):
        raise InputError(f"The columns file {path} must be JSON or TOML, and be named so.")
    text = read_text(path, warn)
    try:
        content = tomllib.loads(text) if path.suffix.lower() == ".toml" else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"Cannot read the columns file {path}: {error}.") from error
    wrapped = isinstance(content, dict) and list(content) == ["columns"]
    return content["columns"] if wrapped else content


def _listed_column(entry: Any, place: str) -> ColumnSpec:
    if isinstance(entry, ColumnSpec):
        return entry
    if isinstance(entry, Mapping):
        return _column(entry.get("name"), entry, place)
    name, _, kind = str(entry).partition(":")
    return _column(name, kind or "text", place)


def _column(name: Any, entry: Any, place: str) -> ColumnSpec:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"{place}: each column needs a name; got {name!r}.")
    place = f"{place}, column {name.strip()!r}"
    if get_origin(entry) is Literal:
        entry = list(get_args(entry))
    if not isinstance(entry, Mapping):
        entry = {"values": entry} if isinstance(entry, list | tuple) else {"type": entry}
    for setting in entry:
        if setting not in _SETTINGS:
            hint = did_you_mean(str(setting), _SETTINGS) or f" Use {', '.join(_SETTINGS)}."
            raise InputError(f"{place}: there is no setting {setting!r}.{hint}")
    kind, many = _type(entry.get("type", "text"), place)
    values = entry.get("values", ())
    if not isinstance(values, list | tuple) or not all(isinstance(v, str) and v for v in values):
        raise InputError(f"{place}: `values` must be a list of texts; got {values!r}.")
    if values and kind not in ("text", "name"):
        raise InputError(f"{place}: only a text column takes allowed values.")
    return ColumnSpec(
        name=name.strip(),
        type=kind,
        many=many,
        values=tuple(dict.fromkeys(values)),
        unit=str(entry.get("unit", "")),
        description=str(entry.get("description", "")),
    )


def _type(given: Any, place: str) -> tuple[Any, bool]:
    if get_origin(given) is list:
        return _type(get_args(given)[0], place)[0], True
    text = given.__name__ if given in (str, int, float, bool, date, list) else str(given)
    text = _ALIASES.get(text.strip().lower(), text.strip().lower())
    inner = re.fullmatch(r"list\[(\w+)\]", text)
    kind = _ALIASES.get(inner[1], inner[1]) if inner else text
    if kind not in get_args(ColumnType):
        raise InputError(
            f"{place}: there is no type {text!r}. Use {', '.join(get_args(ColumnType))} or "
            "list[TYPE]."
        )
    return kind, inner is not None
