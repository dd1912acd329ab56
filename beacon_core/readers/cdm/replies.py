"""Find the messages in a provider's JSON reply by what they are, whatever is wrapped around them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from beacon_core.errors import BeaconError
from beacon_core.readers.cdm import ccsds, flat
from beacon_core.readers.cdm.fields import LIKE_A_PC, PC, field_name

MAX_DEPTH = 32
_SHORTEST_MESSAGE = 100
_MOST_QUOTED = 200
_NOT_BLANK = re.compile(r"[^\s\ufeff]")
_SECOND_OBJECT = re.compile(r"2|second|chaser", re.I)
_FIRST_OBJECT = re.compile(r"1|primary|target", re.I)
_OBJECT, _TCA, _CREATED = "SAT1_OBJECT_DESIGNATOR", "TCA", "CREATION_DATE"


@dataclass
class Reply:
    """Flat `records`; `texts`, each as KVN and as it was received; and why any other message could not be taken."""

    records: list[dict] = field(default_factory=list)
    texts: list[tuple[str, str]] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Found:
    """What is not `whole` may be one part of a message that lies further out."""

    content: dict | str
    whole: bool
    has_tca: bool = True
    wrapper: dict | None = None  # one that states a Pc beside a message in a string


def parse_json(text: str) -> list:
    try:
        return list(_documents(text))
    except RecursionError as error:
        raise BeaconError("the JSON is nested too deeply") from error
    except ValueError as error:
        raise BeaconError(f"the JSON is damaged ({error})") from error


def flat_records(documents: list) -> list[dict]:
    """Return the rows of a reply that is a plain table, perhaps in a wrapper. Any other reply has none."""
    only = documents[0] if len(documents) == 1 else documents
    if isinstance(only, dict):
        lists = [value for value in only.values() if isinstance(value, list) and value]
        only = lists[0] if len(lists) == 1 and _only_wraps(only, lists[0]) else [only]
    is_flat = isinstance(only, list) and all(
        isinstance(row, dict) and all(map(_is_a_cell, row.values())) for row in only
    )
    return only if is_flat else []


def _only_wraps(node: dict, rows: list) -> bool:
    """Tell whether an object says nothing beside its list. A message that carries its own history says more."""
    rest = {key: value for key, value in node.items() if value is not rows}
    return not (_find(rest, 0) or _pc_lines(rest) or _providers_error([node]))


def _is_a_cell(value: Any) -> bool:
    return not isinstance(value, dict | list) and not (isinstance(value, str) and _could_hold_a_message(value))


def read_reply(documents: list, text: str) -> Reply:
    """Find the messages in the documents of that text. It is empty for a reply that lists nothing."""
    try:
        found = _find(documents, 0)
    except RecursionError as error:
        raise BeaconError("the JSON is nested too deeply") from error
    if not any(each.whole or each.has_tca for each in found):
        _refuse_unless_empty(documents, text)
    reply = Reply()
    if failure := _providers_error([document for document in documents if isinstance(document, dict)]):
        reply.refusals.append(f"beside its messages it has {failure}")
    for each in found:
        try:
            _add(reply, each)
        except BeaconError as error:
            reply.refusals.append(f"in one of its messages, {error}")
    return reply


def _documents(text: str) -> Iterator[Any]:
    """One document, or several in a row, as in JSON lines."""
    decoder, at = json.JSONDecoder(object_pairs_hook=_with_every_pc), 0
    while start := _NOT_BLANK.search(text, at):
        document, at = decoder.raw_decode(text, start.start())
        yield document


def _with_every_pc(pairs: list[tuple[str, Any]]) -> dict:
    """Return a JSON object. A Pc that it gives twice becomes a list, where otherwise the last would win."""
    node = dict(pairs)
    if len(node) < len(pairs):
        for key in [key for key in node if flat.field_for(key) == PC]:
            values = [value for name, value in pairs if name == key and value is not None]
            node[key] = values[0] if len(values) == 1 else values
    return node


def _find(node: Any, depth: int) -> list[_Found]:
    if depth > MAX_DEPTH:
        raise BeaconError("the JSON is nested too deeply")
    if isinstance(node, str):
        return _find_in_text(node, depth)
    if isinstance(node, list):
        return _find_in_list(node, depth)
    return _find_in_object(node, depth) if isinstance(node, dict) else []


def _could_hold_a_message(text: str) -> bool:
    return len(text) >= _SHORTEST_MESSAGE and "TCA" in text.upper()


def _find_in_text(text: str, depth: int) -> list[_Found]:
    opening = text.lstrip("\ufeff \t\r\n")[:1]
    if not _could_hold_a_message(text):
        return []
    if opening in ("{", "["):
        try:
            return _find(json.loads(text), depth + 1)
        except ValueError:
            return [_Found({}, whole=True)]
    return [_Found(text, whole=True)] if opening == "<" or ccsds.is_kvn(text) else []


def _find_in_list(items: list, depth: int) -> list[_Found]:
    """In a list of messages every item is meant as one, so those that are not must be reported."""
    by_item = [_find(item, depth + 1) for item in items]
    if not any(each.whole for found in by_item for each in found):
        return [each for found in by_item for each in found]
    filled = (found or [_Found({}, True)] for item, found in zip(items, by_item, strict=True) if item != [])
    return [each if each.whole else _Found(each.content, True) for found in filled for each in found]


def _find_in_object(node: dict, depth: int) -> list[_Found]:
    by_key = {
        key: _find(value, depth + 1)
        for key, value in node.items()
        if isinstance(value, dict | list) or (isinstance(value, str) and len(value) >= _SHORTEST_MESSAGE)
    }
    inner = [each for found in by_key.values() for each in found]
    if any(each.whole for each in inner):
        # The rest describes those messages, unless it is one itself, such as a message that carries its history.
        whole = [each for each in inner if each.whole]
        rest = {key: value for key, value in node.items() if not any(each.whole for each in by_key.get(key, []))}
        if _says_enough(rest) and not any(isinstance(each.content, str) for each in whole):
            return [_Found(rest, whole=True), *whole]
        if len(whole) == 1 and isinstance(whole[0].content, str) and _pc_lines(rest):
            return [replace(whole[0], wrapper=node)]
        return [each for each in inner if each.whole or (each.has_tca and _OBJECT in _keywords(each.content))]
    if flat.is_record(node):
        return [_Found(node, whole=True)]
    if sum(each.has_tca for each in inner) > 1:
        return inner
    keywords = set(_keywords(node))
    return [_Found(node, {_OBJECT, _TCA, _CREATED} <= keywords, _TCA in keywords)] if _TCA in keywords else []


def _says_enough(node: dict) -> bool:
    """Whether it has a creation time, a Pc and two objects of its own."""
    fields = [flat.field_for(key) or field_name(key, 1) for key, _ in _leaves(node)]
    return {_CREATED, PC} <= set(fields) and sum(name.endswith("OBJECT_DESIGNATOR") for name in fields) >= 2


def _leaves(node: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value and each empty list, with the nearest key above it."""
    if isinstance(node, dict) and not flat.is_quantity(node):
        for name, value in node.items():
            yield from _leaves(value, name)
    elif isinstance(node, list) and node and not all(isinstance(item, int | float) for item in node):
        for item in node:
            yield from _leaves(item, key)
    elif node is not None:
        yield key, node


def _keywords(node: Any) -> list[str]:
    """As they would be under the first object."""
    return [field_name(key, 1) for key, _ in _leaves(node)]


def _add(reply: Reply, found: _Found) -> None:
    content = found.content
    if isinstance(content, str):
        text = flat.as_text(content).lstrip("\ufeff")
        if text.lstrip().startswith("<"):
            texts = list(ccsds.xml_messages(text))
        else:
            texts = [(piece, piece) for piece in ccsds.split_kvn(iter([text]))]
        if found.wrapper is not None:
            beside, received = "".join(_pc_lines(found.wrapper)), flat.record_text(found.wrapper)
            if sum(ccsds.is_kvn(kvn) for kvn, _ in texts) > 1:
                raise BeaconError("one Pc stands beside several messages")
            texts = [(beside + kvn, received) for kvn, _ in texts if ccsds.is_kvn(kvn)]
        reply.texts += texts
    elif flat.is_record(content) or _TCA not in _keywords(content):
        reply.records.append(_with_inner_pc(content))
    else:
        reply.texts.append((_as_kvn(content), flat.record_text(content)))


def _pc_lines(node: dict) -> list[str]:
    """Return as lines of KVN whatever in the node is a Pc, or looks like one."""
    found = ((flat.field_for(key), " ".join(flat.as_text(value).split())) for key, value in _leaves(node))
    return [
        f"{name} = {words}\n" for name, words in found if name in (PC, LIKE_A_PC) and len(words) < _SHORTEST_MESSAGE
    ]


def _with_inner_pc(record: dict) -> dict:
    """Add to a flat record any Pc that it keeps in a part of its own, under a key that the record does not use."""
    parts = [value for value in record.values() if isinstance(value, dict) and not flat.is_quantity(value)]
    inner = {key: value for key, value in _leaves(parts) if flat.field_for(key) in (PC, LIKE_A_PC)}
    return inner | record


def _as_kvn(message: dict) -> str:
    sections: list[list[str]] = [[], [], []]
    _sort_into(sections, message, "")
    header, first, second = sections
    return "\n".join([*header, "OBJECT = OBJECT1", *first, "OBJECT = OBJECT2", *second, ccsds.END_MARK])


def _sort_into(sections: list[list[str]], node: Any, key: str) -> None:
    """A part with one designator and no TCA describes an object. All else belongs to the header."""
    keywords = _keywords(node) if isinstance(node, dict | list) else []
    if _OBJECT not in keywords:
        sections[0] += _lines(node, key)
    elif keywords.count(_OBJECT) == 1 and _TCA not in keywords:
        sections[_side(node, key, first_is_taken=bool(sections[1]))] += _lines(node, key)
    else:
        for name, child in node.items() if isinstance(node, dict) else ((key, item) for item in node):
            _sort_into(sections, child, name)


def _side(node: Any, key: str, *, first_is_taken: bool) -> int:
    name = next((str(value) for inner, value in _leaves(node) if inner.upper() == "OBJECT"), key)
    if _SECOND_OBJECT.search(name):
        return 2
    return 1 if _FIRST_OBJECT.search(name) or not first_is_taken else 2


def _lines(node: Any, key: str) -> list[str]:
    lines, leaves = [], list(_leaves(node, key))
    units = {field_name(flat.measured_by(name), 1): unit for name, unit in leaves if flat.measured_by(name)}
    for name, value in leaves:
        words = " ".join(flat.as_text(value).split())
        if name.upper() in ("COMMENT", "COMMENTS"):
            lines.append(f"COMMENT {words}")
        elif known := field_name(name, 1):
            unit = f" [{' '.join(flat.as_text(units[known]).split())}]" if units.get(known) else ""
            keyword = known if known == LIKE_A_PC else name.upper().replace("COMMENT_", "COMMENT ")
            lines.append(f"{keyword} = {words}{unit}")
    return lines


def _providers_error(documents: list) -> str:
    """Empty unless the reply says that it failed."""
    for part in (part for document in documents for part in (document if isinstance(document, list) else [document])):
        for key, value in part.items() if isinstance(part, dict) else ():
            has_failed = key.lower() in ("success", "ok") and value is False
            if has_failed or (value and key.lower() in ("error", "errors")):
                about = [each for each in part.values() if isinstance(each, str)] if has_failed else value
                said = [flat.as_text(leaf) for _, leaf in _leaves(about) if leaf]
                return f'an error from the provider: "{" ".join(said)[:_MOST_QUOTED].rstrip(".")}"'
    return ""


def _refuse_unless_empty(documents: list, text: str) -> None:
    wrapped = [{key: value} for key, value in _leaves(documents)]
    if error := _providers_error([*documents, *wrapped]):
        raise BeaconError(f"it is {error}")
    if not all(map(_lists_nothing, documents)):
        raise BeaconError(f"the JSON holds no conjunction message. It begins: {' '.join(text[:_MOST_QUOTED].split())}")


def _lists_nothing(document: Any) -> bool:
    """An empty list, perhaps in a wrapper. A message in a shape that we do not know must not pass for that."""
    if not isinstance(document, dict):
        return document == []
    leaves = list(_leaves(document))
    has_content = _has_full_list(document) or any(
        re.search("tca|prob|^pc|miss", key, re.I) or len(str(value)) >= 3 * _SHORTEST_MESSAGE for key, value in leaves
    )
    return not has_content and any(value == [] for _, value in leaves)


def _has_full_list(node: Any) -> bool:
    return any(map(_has_full_list, node.values())) if isinstance(node, dict) else isinstance(node, list) and bool(node)
