"""Pieces of strict JSON schemas."""

from collections.abc import Iterable
from typing import Any

JsonSchema = dict[str, Any]

_UNESCAPED = str.maketrans({'"': "″", "\\": "∖", "\n": "␊", "\r": "␍", "\t": "␉"})


def record(properties: dict[str, JsonSchema]) -> JsonSchema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def array(items: JsonSchema) -> JsonSchema:
    return {"type": "array", "items": items}


def of_type(name: str) -> JsonSchema:
    return {"type": name}


def one_of(values: Iterable[Any], type_name: str = "string") -> JsonSchema:
    return {"type": type_name, "enum": list(values)}


def either(*options: JsonSchema) -> JsonSchema:
    flat = [part for option in options for part in option.get("anyOf", [option])]
    return flat[0] if len(flat) == 1 else {"anyOf": flat}


def nullable(schema: JsonSchema) -> JsonSchema:
    return either(schema, of_type("null"))


def as_literal(text: str) -> str:
    """A name as a strict schema may hold it: OpenAI refuses one that JSON must escape."""
    return text.translate(_UNESCAPED)
