"""Reading an LLM's choices. Only real models, neighbours and classes, and sane values, pass."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from ..llm.cleaning import json_object

CLOSING = "I predict the label of the target instance as"

_LONGEST_REASON = 300
_LONGEST_ENUM = 100
_CLOSING = re.compile(
    r"I\s+predict\s+the\s+(?:label|value|class)\s+of\s+the\s+target\s+instance[\s*_]+as", re.I
)
_NUMBER = r"[-+]?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:e[-+]?\d+)?"
_DECORATION = r"[\s*_`\"'“”‘’:=~≈$({\[<]|\\[(\[]|\\[a-z]+|class|label|about|approximately"
_ANSWER = re.compile(rf"(?:{_DECORATION})*({_NUMBER})", re.I | re.ASCII)
# "0 or 1", "2-3", "1,5" and "3k" all start with a number that is not the answer.
_HEDGE = re.compile(
    r"[*_`\"']*(?: *(?:or|to|/|-|–) *[*_`\"']*(?:class )?-?\d|[.,]\d|[a-z%]|\s*[x×]\s*10)", re.I
)


@dataclass(frozen=True)
class Picked:
    """Models or neighbours, by position from 0."""

    positions: tuple[int, ...]
    reason: str = ""


@dataclass(frozen=True)
class Predicted:
    value: float
    reason: str = ""


@dataclass(frozen=True)
class Allowed:
    """The predictions that may be made for a row."""

    low: float
    high: float
    whole: bool

    def check(self, value: float) -> float:
        if self.low <= value <= self.high and (value.is_integer() or not self.whole):
            return value
        if self.whole:
            raise ValueError(f"the prediction must be a class from 0 to {self.high:g}")
        raise ValueError(f"the prediction {value:g} is far from all the evidence")


def models_schema(models: Sequence[str]) -> dict[str, Any]:
    items = {"type": "string", "enum": list(models)}
    return _schema(models={"type": "array", "items": items, "minItems": 1, "maxItems": len(models)})


def outliers_schema(neighbors: int) -> dict[str, Any]:
    items = _integers(range(1, neighbors + 1))
    return _schema(outliers={"type": "array", "items": items, "maxItems": neighbors})


def prediction_schema(classes: int) -> dict[str, Any]:
    return _schema(prediction=_integers(range(classes)) if classes else {"type": "number"})


def _integers(options: range) -> dict[str, Any]:
    if len(options) > _LONGEST_ENUM:
        return {"type": "integer", "minimum": options[0], "maximum": options[-1]}
    return {"type": "integer", "enum": list(options)}


def _schema(**choice: dict[str, Any]) -> dict[str, Any]:
    # The reason comes first, so that the choice is written after it and can follow from it.
    properties = {"reason": {"type": "string", "maxLength": _LONGEST_REASON}, **choice}
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def read_models(text: str, models: Sequence[str]) -> Picked:
    chosen, reason = _field(text, "models")
    known = {f"model {name}".casefold(): position for position, name in enumerate(models)}
    known |= {name.casefold(): position for position, name in enumerate(models)}
    names = [str(name).strip().casefold() for name in chosen] if isinstance(chosen, list) else []
    if not names or not set(names) <= known.keys():
        raise ValueError(f'"models" must list one or more of {", ".join(models)}')
    return Picked(tuple(sorted({known[name] for name in names})), reason)


def read_outliers(text: str, present: Collection[int]) -> Picked:
    """`present` holds the neighbours' positions from 0; the LLM counts from 1."""
    chosen, reason = _field(text, "outliers")
    if not isinstance(chosen, list) or any(_number(n) - 1 not in present for n in chosen):
        raise ValueError('"outliers" must be a list of neighbor numbers from the table')
    return Picked(tuple(sorted({int(_number(number)) - 1 for number in chosen})), reason)


def read_prediction(text: str, allowed: Allowed) -> Predicted:
    value, reason = _field(text, "prediction")
    if math.isnan(number := _number(value)):
        raise ValueError('"prediction" must be a number')
    return Predicted(allowed.check(number), reason)


def read_closing(text: str, allowed: Allowed) -> Predicted:
    """The paper's closing sentence. If there are several, the last counts."""
    closings = list(_CLOSING.finditer(text))
    if closings:
        rest = text[closings[-1].end() :].replace("−", "-").replace("\xa0", " ")
        if (answer := _ANSWER.match(rest)) and not _HEDGE.match(rest, answer.end()):
            value = allowed.check(float(answer[1].replace(",", "")))
            return Predicted(value, text[: closings[-1].start()].rstrip(' \n*_"`#>'))
    raise ValueError(f'it must end with "{CLOSING}" and one number')


def _field(text: str, name: str) -> tuple[object, str]:
    reply = json_object(text)
    if name not in reply:
        raise ValueError(f'its JSON object has no "{name}"')
    return reply[name], str(reply.get("reason") or "").strip()


def _number(value: object) -> float:
    """NaN for anything but a number, bare or quoted."""
    try:
        return float(str(value))
    except ValueError:
        return math.nan
