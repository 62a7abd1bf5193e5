"""Finding the answer in what an LLM wrote."""

import json
import re
from typing import Any

_THINKING = re.compile(r"<(think|thinking)>.*?(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE)
# Some chat templates open the block themselves, so the reply holds only its end.
_END_OF_THINKING = re.compile(r"\A.*?</think(?:ing)?>", re.DOTALL | re.IGNORECASE)
_FENCE = re.compile(r"^[ \t]*```(?:json|[\w+-]+[ \t]*$)?|```[ \t]*$", re.MULTILINE)
_OBJECT_START = re.compile(r'\{\s*["}]')
_MOST_FALSE_STARTS = 50


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant, strict=False)


def clean(reply: str) -> str:
    """The reply without `<think>` blocks and code fences. Those quoted inside JSON are kept."""
    text = _FENCE.sub("", reply.replace("\r\n", "\n")).strip()
    if _is_json(text):
        return text
    answer = _FENCE.sub("", _END_OF_THINKING.sub("", text)).strip()
    if _is_json(answer):
        return answer
    return _FENCE.sub("", _END_OF_THINKING.sub("", _THINKING.sub("", text))).strip()


def _is_json(text: str) -> bool:
    try:
        _DECODER.decode(text)
    except (ValueError, RecursionError):
        return False
    return True


def json_object(text: str) -> dict[str, Any]:
    """The last whole JSON object in a reply, whatever prose surrounds it; or a ValueError."""
    found, position, false_starts = None, 0, 0
    while false_starts < _MOST_FALSE_STARTS and (start := _OBJECT_START.search(text, position)):
        try:
            found, position = _DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            # Skipping what was read keeps a piece of a broken object from passing for the whole.
            position = max(start.end(), getattr(error, "pos", len(text)))
            false_starts += 1
    if found is None:
        raise ValueError("it holds no valid JSON object")
    return dict(json.loads(encodable(json.dumps(found, ensure_ascii=False))))


def encodable(text: str) -> str:
    """The text without lone surrogates, which JSON can carry and UTF-8 cannot."""
    return text.encode(errors="replace").decode()
