"""Finding the rows in one JSON value, in the layouts that programs and pandas save."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ...base.wording import listed, quoted

_DEPTH = 4


def rows_of(value: Any, header: bool, assumed: Callable[[str], None]) -> list[Any]:
    """The rows, which should be objects. `assumed` is told of a choice between two readings."""
    if isinstance(value, list):
        return _from_arrays(value, header, assumed) if _all(value, list) else value
    if not isinstance(value, dict):
        return [value]
    if isinstance(value.get("columns"), list) and _all(value.get("data"), list):
        rows = _named(value["columns"], value["data"])
        return _labelled(value.get("index") or range(len(rows)), rows)
    inner = list(value.values())
    if _all(inner, list) and len(set(map(len, inner))) == 1 and not _all(inner[0], dict):
        return _named(value, zip(*inner, strict=True))
    keyed = _all(inner, dict) and len(inner) > 1 and inner[0].keys() & inner[1].keys()
    if not keyed and (lists := dict(_lists(value, ""))):
        # The schema that pandas saves beside the data lists the columns as objects.
        if "data" in lists:
            lists.pop("schema.fields", None)
        name = max(lists, key=lambda name: len(lists[name]))
        if others := [quoted(other) for other in lists if other != name]:
            assumed(f"read the rows of {quoted(name)}, and not {listed(others, len(others))}.")
        return lists[name]
    if keyed or (_all(inner, dict) and _are_numbers(inner[0])):
        return _from_objects(value, assumed)
    return [value]


def _from_arrays(arrays: list[list[Any]], header: bool, assumed: Callable[[str], None]) -> Any:
    if header and _all(arrays[0], str):
        assumed(f"took the first array ({quoted(', '.join(arrays[0]))}) for the header.")
        return _named(arrays[0], arrays[1:])
    return _named([f"column_{at}" for at in range(1, len(arrays[0]) + 1)], arrays)


def _from_objects(outer: dict[str, dict[str, Any]], assumed: Callable[[str], None]) -> list[Any]:
    """An object of objects holds either a column or a row in each."""
    labels = list(dict.fromkeys(label for inner in outer.values() for label in inner))
    across = [{key: inner.get(label) for key, inner in outer.items()} for label in labels]
    if _are_numbers(labels) != _are_numbers(outer):
        by_column = _are_numbers(labels)
    else:
        by_column = _mixed(outer.values()) <= _mixed(across)
        if _mixed(outer.values()) == _mixed(across):
            assumed(f"took {quoted(next(iter(outer)))} and the keys beside it for columns.")
    return _labelled(labels, across) if by_column else _labelled(outer, list(outer.values()))


def _named(names: Iterable[Any], rows: Iterable[Any]) -> list[Any]:
    """A row of the wrong length, or under repeated names, stays an array and is refused."""
    keys = list(dict.fromkeys(map(str, names)))
    return [dict(zip(keys, row, strict=True)) if len(row) == len(keys) else row for row in rows]


def _labelled(labels: Iterable[Any], rows: list[Any]) -> list[Any]:
    """The rows, with their labels as a column unless those only count them."""
    labels = list(labels)
    if list(map(str, labels)) == list(map(str, range(len(rows)))) or len(labels) != len(rows):
        return rows
    pairs = zip(labels, rows, strict=True)
    return [{"index": label} | row if isinstance(row, dict) else row for label, row in pairs]


def _lists(value: dict[str, Any], prefix: str) -> Iterator[tuple[str, list[Any]]]:
    for key, inner in value.items():
        if isinstance(inner, list) and inner and isinstance(inner[0], dict):
            yield prefix + key, inner
        elif isinstance(inner, dict) and prefix.count(".") < _DEPTH:
            yield from _lists(inner, f"{prefix}{key}.")


def _mixed(objects: Iterable[dict[str, Any]]) -> bool:
    """Whether any object holds both text and other values, as a row does and a column does not."""
    kinds = ({isinstance(v, str) for v in inner.values() if v is not None} for inner in objects)
    return any(len(kind) > 1 for kind in kinds)


def _are_numbers(keys: Iterable[str]) -> bool:
    return all(key.isdecimal() for key in keys)


def _all(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(v, kind) for v in values)
