"""Pieces of strict JSON schemas."""

from collections.abc import Iterable
from typing import Any

Schema = dict[str, Any]


def record(properties: dict[str, Schema]) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def array(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def of_type(name: str) -> Schema:
    return {"type": name}


def one_of(values: Iterable[Any], type_name: str = "string") -> Schema:
    return {"type": type_name, "enum": list(values)}


def either(*options: Schema) -> Schema:
    flat = [part for option in options for part in option.get("anyOf", [option])]
    return flat[0] if len(flat) == 1 else {"anyOf": flat}


def nullable(schema: Schema) -> Schema:
    return either(schema, of_type("null"))
