"""Flatten JSON to the rows of a table. Nested keys become dotted ones: `{"primary": {"id": 7}}` gives `primary.id`.

The rows may lie in a wrapper, under each event's id, or in a list inside their satellite or an earlier message.
"""

import re
from collections.abc import Iterator
from typing import Any

from beacon_core.errors import BeaconError
from beacon_core.readers.cdm import flat
from beacon_core.readers.cdm.fields import PC
from beacon_core.readers.cdm.json_replies import MAX_DEPTH, leaves_of, provider_error
from beacon_core.readers.tables.headings import standard_name

_DATE_AND_TIME = re.compile(r"\d[-/. ]\w+[-/. ]\d+[ T,]+\d\d?:\d\d")
_OF_THE_EVENT = ("event_id", "tca", "t_id", "c_id", "t_name", "c_name", "provider", "originator")


def json_rows(documents: list) -> list[dict]:
    """Return the rows of some JSON documents. There are none if they hold something else, or report an error."""
    items = documents[0] if len(documents) == 1 and isinstance(documents[0], list) else documents
    if not all(isinstance(item, dict) for item in items) or (documents == items[:1] and provider_error(documents)):
        return []
    return _rows(items, 0)


def _rows(node: Any, depth: int) -> list[dict]:
    if depth > MAX_DEPTH:
        raise BeaconError("the JSON is nested too deeply")
    if not isinstance(node, dict):
        return [row for item in node for row in _rows(item, depth + 1)] if isinstance(node, list) else []
    nested = {key: value for key, value in node.items() if isinstance(value, dict | list)}
    parts = {key: value for key, value in nested.items() if _has_pc(value) and _count_times(value)}
    if not parts:  # under unknown keys, the rows are a dated list in an object that lacks a message's two times
        lists = {key: value for key, value in nested.items() if _lists_dated_rows(value)}
        parts = lists if lists and _count_times([node[key] for key in node.keys() - lists.keys()]) < 2 else {}
    own = dict(_dotted({key: value for key, value in node.items() if key not in parts}, ()))
    inner = [row for part in parts.values() for row in _rows(part, depth + 1)]
    if not inner:
        return [own]
    is_a_message = any(_meaning(key) == "pc" and value is not None for key, value in own.items())
    shared = {key: value for key, value in own.items() if not is_a_message or _meaning(key) in _OF_THE_EVENT}
    return [own] * is_a_message + [_filled(row, shared) for row in inner]


def _filled(row: dict, shared: dict) -> dict:
    """Return a row with those values of the enclosing object that it does not state itself."""
    stated = set(map(_meaning, row))
    return row | {key: value for key, value in shared.items() if _meaning(key) not in stated}


def _meaning(key: str) -> str:
    return standard_name(key) or key.lower()


def _has_pc(node: Any) -> bool:
    return any(flat.field_for(key) == PC for key, _ in leaves_of(node))


def _count_times(node: Any) -> int:
    return sum(isinstance(value, str) and bool(_DATE_AND_TIME.search(value[:40])) for _, value in leaves_of(node))


def _lists_dated_rows(node: Any) -> bool:
    if isinstance(node, dict):
        return any(map(_lists_dated_rows, node.values()))
    return isinstance(node, list) and bool(node) and isinstance(node[0], dict) and _count_times(node[0]) > 0


def _dotted(node: Any, keys: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    """Yield each value below a node with its dotted key. A quantity, or a list of plain values, is one value."""
    if len(keys) > MAX_DEPTH:
        raise BeaconError("the JSON is nested too deeply")
    if isinstance(node, dict) and not (keys and flat.is_quantity(node)):
        for key, value in node.items():
            yield from _dotted(value, (*keys, key))
    elif isinstance(node, list) and any(isinstance(item, dict) for item in node):
        for place, item in enumerate(node):
            yield from _dotted(item, (*keys, str(place)))
    else:
        yield ".".join(keys), flat.as_text(node) if isinstance(node, dict | list) else node
