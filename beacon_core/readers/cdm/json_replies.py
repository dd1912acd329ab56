"""Find the messages in a provider's JSON reply, whatever is wrapped around them.

A message may be a flat record, a nested object, or a string of KVN, XML or JSON. `_find` searches the reply for
candidates by their keywords. `read_reply` passes flat records on as they are, and rewrites the others as KVN.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from beacon_core.errors import BeaconError
from beacon_core.readers.cdm import ccsds, flat
from beacon_core.readers.cdm.fields import LIKE_A_PC, LIKE_AN_ORBIT, LOOKALIKES, PC, field_name

MAX_DEPTH = 32
_SHORTEST_MESSAGE = 100
_MAX_QUOTED = 200
_MESSAGES_SAMPLED = 50
_NOT_BLANK = re.compile(r"[^\s\ufeff]")
_SECOND_OBJECT = re.compile(r"2|second|chaser", re.I)
_FIRST_OBJECT = re.compile(r"1|primary|target", re.I)
_OBJECT, _TCA, _CREATED = "SAT1_OBJECT_DESIGNATOR", "TCA", "CREATION_DATE"


@dataclass
class Reply:
    """The messages in a reply.

    `records` are flat. Each of `texts` is a message as KVN and as it was received. `refusals` say what could not be
    read.
    """

    records: list[dict] = field(default_factory=list)
    texts: list[tuple[str, str]] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Candidate:
    """Something that may be a message. Unless it `is_complete`, it may be only a part of an enclosing object."""

    content: dict | str
    is_complete: bool
    has_tca: bool = True
    wrapper: dict | None = None  # the enclosing object, if it states a Pc beside a message held in a string


def parse_json(text: str) -> list:
    """Return the JSON documents in a text: one, or several in a row as in JSON Lines."""
    decoder = json.JSONDecoder(object_pairs_hook=_with_every_pc)
    documents, at = [], 0
    try:
        while start := _NOT_BLANK.search(text, at):
            document, at = decoder.raw_decode(text, start.start())
            documents.append(document)
    except RecursionError as error:
        raise BeaconError("the JSON is nested too deeply") from error
    except ValueError as error:
        raise BeaconError(f"the JSON is damaged ({error})") from error
    return documents


def holds_cdms(documents: list) -> bool:
    """Tell whether a reply has a message that names its objects by the standard's keywords, or reports an error."""
    first = [each[:_MESSAGES_SAMPLED] if isinstance(each, list) else each for each in documents[:_MESSAGES_SAMPLED]]
    found = _find(first, 0)
    return any(each.is_complete or _OBJECT in _keywords(each.content) for each in found) or bool(provider_error(first))


def read_reply(documents: list, text: str) -> Reply:
    """Return the messages in the parsed `documents` of `text`.

    An empty list gives an empty Reply. Any other reply without a message raises BeaconError.
    """
    try:
        found = _find(documents, 0)
    except RecursionError as error:
        raise BeaconError("the JSON is nested too deeply") from error
    if not any(each.is_complete or each.has_tca for each in found):
        _refuse_unless_empty(documents, text)
    reply = Reply()
    if failure := provider_error([document for document in documents if isinstance(document, dict)]):
        reply.refusals.append(f"beside its messages it has {failure}")
    for each in found:
        try:
            _add_candidate(reply, each)
        except BeaconError as error:
            reply.refusals.append(f"in one of its messages, {error}")
    return reply


def _with_every_pc(pairs: list[tuple[str, Any]]) -> dict:
    """Build a JSON object, keeping all values of a repeated Pc key as a list. By default the last would win."""
    node = dict(pairs)
    if len(node) < len(pairs):
        for key in [key for key in node if flat.field_for(key) == PC]:
            values = [value for name, value in pairs if name == key and value is not None]
            node[key] = values[0] if len(values) == 1 else values
    return node


def _find(node: Any, depth: int) -> list[_Candidate]:
    """Return the candidate messages at or below a node."""
    if depth > MAX_DEPTH:
        raise BeaconError("the JSON is nested too deeply")
    if isinstance(node, str):
        return _find_in_text(node, depth)
    if isinstance(node, list):
        return _find_in_list(node, depth)
    return _find_in_object(node, depth) if isinstance(node, dict) else []


def _could_hold_a_message(text: str) -> bool:
    return len(text) >= _SHORTEST_MESSAGE and "TCA" in text.upper()


def _find_in_text(text: str, depth: int) -> list[_Candidate]:
    opening = text.lstrip("\ufeff \t\r\n")[:1]
    if not _could_hold_a_message(text):
        return []
    if opening in ("{", "["):
        try:
            return _find(json.loads(text), depth + 1)
        except ValueError:
            return [_Candidate({}, is_complete=True)]
    return [_Candidate(text, is_complete=True)] if opening == "<" or ccsds.is_kvn(text) else []


def _find_in_list(items: list, depth: int) -> list[_Candidate]:
    """Search a list. If one item is a complete message, all count as messages, so that bad ones are reported."""
    by_item = [_find(item, depth + 1) for item in items]
    if not any(each.is_complete for found in by_item for each in found):
        return [each for found in by_item for each in found]
    placeholder = [_Candidate({}, is_complete=True)]  # refused later, as a message with no TCA
    filled = (found or placeholder for item, found in zip(items, by_item, strict=True) if item != [])
    return [each if each.is_complete else _Candidate(each.content, True) for found in filled for each in found]


def _find_in_object(node: dict, depth: int) -> list[_Candidate]:
    by_key = {
        key: _find(value, depth + 1)
        for key, value in node.items()
        if isinstance(value, dict | list) or (isinstance(value, str) and len(value) >= _SHORTEST_MESSAGE)
    }
    inner = [each for found in by_key.values() for each in found]
    if complete := [each for each in inner if each.is_complete]:
        # The other keys are metadata, unless they form a message too, as when a message lists its earlier versions.
        rest = {key: value for key, value in node.items() if not any(each.is_complete for each in by_key.get(key, []))}
        if _is_message_itself(rest) and not any(isinstance(each.content, str) for each in complete):
            return [_Candidate(rest, is_complete=True), *complete]
        if len(complete) == 1 and isinstance(complete[0].content, str) and _pc_lines(rest):
            return [replace(complete[0], wrapper=node)]
        return [each for each in inner if each.is_complete or (each.has_tca and _OBJECT in _keywords(each.content))]
    if flat.is_record(node):
        return [_Candidate(node, is_complete=True)]
    if sum(each.has_tca for each in inner) > 1:
        return inner
    keywords = set(_keywords(node))
    return [_Candidate(node, {_OBJECT, _TCA, _CREATED} <= keywords, _TCA in keywords)] if _TCA in keywords else []


def _is_message_itself(node: dict) -> bool:
    """Tell whether an object has a creation time, a Pc and two object designators of its own."""
    fields = [flat.field_for(key) or field_name(key, 1) for key, _ in leaves_of(node)]
    return {_CREATED, PC} <= set(fields) and sum(name.endswith("OBJECT_DESIGNATOR") for name in fields) >= 2


def leaves_of(node: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value with the nearest key above it. A quantity, or a list of numbers or of nothing, is one value."""
    if isinstance(node, dict) and not flat.is_quantity(node):
        for name, value in node.items():
            yield from leaves_of(value, name)
    elif isinstance(node, list) and node and not all(isinstance(item, int | float) for item in node):
        for item in node:
            yield from leaves_of(item, key)
    elif node is not None:
        yield key, node


def _keywords(node: Any) -> list[str]:
    """Return the field name of each leaf, as if it stood under object 1."""
    return [field_name(key, 1) for key, _ in leaves_of(node)]


def _add_candidate(reply: Reply, found: _Candidate) -> None:
    content = found.content
    if isinstance(content, str):
        text = flat.as_text(content).lstrip("\ufeff")
        if text.lstrip().startswith("<"):
            texts = list(ccsds.xml_messages(text))
        else:
            texts = [(piece, piece) for piece in ccsds.split_kvn([text])]
        if found.wrapper is not None:
            messages = [kvn for kvn, _ in texts if ccsds.is_kvn(kvn)]
            if len(messages) > 1:
                raise BeaconError("one Pc stands beside several messages")
            pc_lines = "".join(_pc_lines(found.wrapper))
            texts = [(pc_lines + kvn, flat.record_text(found.wrapper)) for kvn in messages]
        reply.texts += texts
    elif flat.is_record(content) or _TCA not in _keywords(content):
        reply.records.append(_with_inner_pc(content))
    else:
        reply.texts.append((_as_kvn(content), flat.record_text(content)))


def _one_line(value: Any) -> str:
    return " ".join(flat.as_text(value).split())


def _pc_lines(node: dict) -> list[str]:
    """Return a line of KVN for each value in the node that is a Pc, or is named like one."""
    found = ((flat.field_for(key), _one_line(value)) for key, value in leaves_of(node))
    return [f"{name} = {text}\n" for name, text in found if name in (PC, LIKE_A_PC) and len(text) < _SHORTEST_MESSAGE]


def _with_inner_pc(record: dict) -> dict:
    """Copy any Pc in a record's nested objects to its top level, unless the record already has that key."""
    parts = [value for value in record.values() if isinstance(value, dict) and not flat.is_quantity(value)]
    inner = {key: value for key, value in leaves_of(parts) if flat.field_for(key) in (PC, LIKE_A_PC)}
    return inner | record


def _as_kvn(message: dict) -> str:
    sections: list[list[str]] = [[], [], []]
    _sort_into_sections(sections, message, "")
    header, first, second = sections
    return "\n".join([*header, "OBJECT = OBJECT1", *first, "OBJECT = OBJECT2", *second, ccsds.END_MARK])


def _sort_into_sections(sections: list[list[str]], node: Any, key: str) -> None:
    """Add a node's lines of KVN to the three sections: the header, object 1 and object 2.

    A part with one designator and no TCA describes an object. Everything else belongs to the header.
    """
    keywords = _keywords(node) if isinstance(node, dict | list) else []
    if _OBJECT not in keywords:
        sections[0] += _kvn_lines(node, key)
    elif keywords.count(_OBJECT) == 1 and _TCA not in keywords:
        sections[_object_number(node, key, first_is_taken=bool(sections[1]))] += _kvn_lines(node, key)
    else:
        for name, child in node.items() if isinstance(node, dict) else ((key, item) for item in node):
            _sort_into_sections(sections, child, name)


def _object_number(node: Any, key: str, *, first_is_taken: bool) -> int:
    """Return 1 or 2 for an object, by its OBJECT value or its key, or failing that by its order."""
    name = next((str(value) for inner, value in leaves_of(node) if inner.upper() == "OBJECT"), key)
    if _SECOND_OBJECT.search(name):
        return 2
    return 1 if _FIRST_OBJECT.search(name) or not first_is_taken else 2


def _kvn_lines(node: Any, key: str) -> list[str]:
    lines, leaves = [], list(leaves_of(node, key))
    units = {field_name(flat.unit_subject(name), 1): unit for name, unit in leaves if flat.unit_subject(name)}
    for name, value in leaves:
        words = _one_line(value)
        if name.upper() in ("COMMENT", "COMMENTS"):
            lines.append(f"COMMENT {words}")
        elif known := field_name(name, 1):
            unit = f" [{_one_line(units[known])}]" if units.get(known) else ""
            keyword = known if known in LOOKALIKES else name.upper().replace("COMMENT_", "COMMENT ")
            lines.append(f"{keyword} = {_one_line(name) if known == LIKE_AN_ORBIT else words + unit}")
    return lines


def provider_error(documents: list) -> str:
    """Describe the error that a reply reports, as in `{"error": ...}` or `{"success": false}`; empty if none."""
    parts = chain.from_iterable(document if isinstance(document, list) else [document] for document in documents)
    for part in parts:
        for key, value in part.items() if isinstance(part, dict) else ():
            has_failed = key.lower() in ("success", "ok") and value is False
            if has_failed or (value and key.lower() in ("error", "errors")):
                details = [each for each in part.values() if isinstance(each, str)] if has_failed else value
                text = " ".join(flat.as_text(leaf) for _, leaf in leaves_of(details) if leaf)
                return f'an error from the provider: "{text[:_MAX_QUOTED].rstrip(".")}"'
    return ""


def _refuse_unless_empty(documents: list, text: str) -> None:
    wrapped = [{key: value} for key, value in leaves_of(documents)]
    if error := provider_error([*documents, *wrapped]):
        raise BeaconError(f"it is {error}")
    if not all(map(_is_empty_reply, documents)):
        raise BeaconError(f"the JSON holds no conjunction message. It begins: {' '.join(text[:_MAX_QUOTED].split())}")


def _is_empty_reply(document: Any) -> bool:
    """Tell whether a document is an empty list, perhaps in a wrapper.

    Anything that hints at a message rules this out, so that an unknown format is not mistaken for "no conjunctions".
    """
    if not isinstance(document, dict):
        return document == []
    leaves = list(leaves_of(document))
    has_content = _has_full_list(document) or any(
        re.search("tca|prob|^pc|miss", key, re.I) or len(str(value)) >= 3 * _SHORTEST_MESSAGE for key, value in leaves
    )
    return not has_content and any(value == [] for _, value in leaves)


def _has_full_list(node: Any) -> bool:
    return any(map(_has_full_list, node.values())) if isinstance(node, dict) else isinstance(node, list) and bool(node)
