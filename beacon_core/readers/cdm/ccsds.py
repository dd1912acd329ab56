"""CCSDS conjunction messages, KVN and XML, into raw fields: one row a message, one text column a keyword."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, tostring

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from defusedxml import DefusedXmlException, ElementTree

from beacon_core.errors import BeaconError
from beacon_core.readers.cdm.fields import (
    BETWEEN_PCS,
    COVARIANCE,
    FIELDS,
    LIKE_A_PC,
    NUMBER_FIELDS,
    OBJECTS,
    PC,
    STATE,
    ZERO_AT_THE_END,
    field_name,
)
from beacon_core.readers.units import changes_nothing
from beacon_core.schema import with_columns

MAX_XML_DEPTH = 32
MAX_MESSAGE_CHARACTERS = 2**24
# A message's first keyword, up to its last word. Others than CCSDS put their own name first.
_CCSDS_KEY = re.compile(r"CCSDS[ _]+[A-Z]{3}[ _]+$", re.I)
_OWN_KEY = re.compile(r"[\ufeff \t]*(?!COMMENT)[A-Z]+[ _]+CDM[ _]+$", re.I)
_LAST_WORD = re.compile(r"VERS\s*=", re.I)
_OTHER_MESSAGE = re.compile(r"CCSDS[ _]+(?!CDM)[A-Z]{3}[ _]+VERS", re.I)
_USUAL_START = "CCSDS_CDM_VERS"
_LONGEST_COMMENT = 256
# This ends KVN that was made from XML or JSON. Those would not have parsed if they had been cut short.
END_MARK = "\x04\n"
_KVN_LINE = re.compile(r"^[ \t]*(\w+[ _]CDM[ _]VERS|CREATION[ _]DATE|TCA|OBJECT[ _]DESIGNATOR)\s*=", re.I | re.M)
# In the standard's order. How far an object gets among these shows where its message ends.
_CLOSING_KEYS = ("OBJECT_DESIGNATOR", *STATE, *COVARIANCE)
_POSITIONS = {name: position for position, name in enumerate(FIELDS)}
_IS_NUMBER = np.array([name in NUMBER_FIELDS for name in FIELDS])


def is_kvn(text: str) -> bool:
    return _KVN_LINE.search(text[:20_000].replace("\r", "\n")) is not None


def split_kvn(parts: Iterator[str]) -> Iterator[str]:
    """The text of each CDM in a file that is read part by part. Another kind of message, such as an OEM, is empty."""
    return ("" if _OTHER_MESSAGE.match(text) else _within_limit(text) for text in _messages(parts))


def _within_limit(message: str) -> str:
    if len(message) > MAX_MESSAGE_CHARACTERS:
        raise BeaconError(f"a message in it is longer than the limit of {MAX_MESSAGE_CHARACTERS:,} characters")
    return message


def _messages(parts: Iterator[str]) -> Iterator[str]:
    """The first keyword need not begin a line: files that were joined leave a byte-order mark or a cut line there."""
    text = ""
    for part in parts:
        text = _within_limit(text) + part
        start = 0
        for opening in _openings(text):
            yield text[start:opening]
            start = opening
        text = text[start:]
    yield text


def _openings(text: str) -> list[int]:
    """Where each message after the text's start begins. Plain searches are far quicker than one that ignores case."""
    found = []
    for spelling in ("VERS", "vers", "Vers"):
        at = len(_USUAL_START) if text.startswith(_USUAL_START) else 0
        while (at := text.find(spelling, at + 1)) > 0:
            line = text[max(at - _LONGEST_COMMENT, 0) : at].replace("\r", "\n").rpartition("\n")[2]
            if not _LAST_WORD.match(text, at) or (key := _CCSDS_KEY.search(line) or _OWN_KEY.match(line)) is None:
                continue
            before, opening = line[: key.start()], at - len(line) + key.start()
            in_comment = before.lstrip().upper().startswith("COMMENT") and before.endswith(" ")
            if opening > 0 and not in_comment:
                found.append(opening)
    return sorted(found)


def xml_messages(text: str) -> Iterator[tuple[str, str]]:
    """Each message of an XML document as KVN, so that one parser serves both, and as it was received."""
    try:
        root = ElementTree.fromstring(re.sub(r"^\s*<\?xml[^>]*>", "", text), forbid_dtd=True)
    except DefusedXmlException as error:
        raise BeaconError("XML with a DOCTYPE or entities is refused") from error
    except (ParseError, ValueError) as error:
        raise BeaconError(f"the XML is damaged ({error})") from error
    _check_depth(root)
    elements = [element for element in root.iter() if _tag(element) == "CDM"]
    if not elements:
        raise BeaconError("the XML holds no cdm element")
    for element in elements:
        received = text if len(elements) == 1 else tostring(element, encoding="unicode").strip()
        yield "\n".join([*_lines(element), END_MARK]), _within_limit(received)


def _check_depth(root: Element) -> None:
    level = [root]
    for _ in range(MAX_XML_DEPTH):
        level = [child for element in level for child in element]
    if level:
        raise BeaconError(f"the XML is nested more than {MAX_XML_DEPTH} deep")


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2].upper()


def _lines(element: Element) -> list[str]:
    tag = _tag(element)
    value = " ".join((element.text or "").split())
    if not value and field_name(tag, 0) == PC:
        value = " ".join([*"".join(element.itertext()).split(), *element.get("value", "").split()])
    if tag == "COMMENT":
        return [f"COMMENT {value}"]
    unit = next((f" [{text}]" for name, text in element.items() if name.lower() in ("unit", "units")), "")
    lines = [f"{tag} = {value}{unit if field_name(tag, 1) in NUMBER_FIELDS else ''}"] if value else []
    segments = [child for child in element if _tag(child) == "SEGMENT"]
    for child in element:
        inner = _lines(child)
        if child in segments:  # its comments may come before it says which object it is, if it says so at all
            named = [line for line in inner if line.startswith("OBJECT =")]
            lines += named or [f"OBJECT = OBJECT{segments.index(child) + 1}"]
        lines += inner
    return lines


def parse_kvn(texts: list[str]) -> pd.DataFrame:
    """The raw fields of each text that holds a message, indexed by its place among the texts.

    `repeated` is a keyword that has two values. `open_ended` says that the last line has no end, and `cut_short` that
    the second object stops before the first did.

    All lines go through Arrow at once, which is several times as fast as a loop. A printed unit stays with its
    number only where it has to be converted.
    """
    by_message = pc.split_pattern(pa.array([_one_line_end(text) for text in texts], pa.large_string()), "\n")
    lines, message = pc.ascii_ltrim_whitespace(by_message.flatten()), pc.list_parent_indices(by_message).to_numpy()
    first_word = pc.binary_slice(lines.view(pa.large_binary()), 0, 7).view(pa.large_string())  # by bytes, for speed
    comment, about_pc = (pc.equal(pc.ascii_upper(first_word), word) for word in ("COMMENT", "COLLISI"))
    mended = pc.replace_substring_regex(lines.filter(about_pc), r"^([a-zA-Z_ ]+)[\s:]+([-+.\d])", r"\1=\2")
    lines = pc.replace_with_mask(lines, about_pc, mended)  # a Pc after a colon or a blank is still the Pc
    keyed = pc.replace_substring_regex(lines.filter(comment), r"^\w{7}[sS]?[\s=]*([^=:]*)[=:]", r"COMMENT \1=")
    pairs = pc.split_pattern(pc.replace_with_mask(lines, comment, keyed), "=", max_splits=1)
    offsets, parts = pairs.offsets.to_numpy(), pairs.values
    paired = np.diff(offsets) == 2
    key_at, message = offsets[:-1][paired], message[paired]

    encoded = parts.take(key_at).dictionary_encode()
    codes = encoded.indices.to_numpy()
    keys = ["_".join(key.strip("\ufeff").upper().split()) for key in encoded.dictionary.to_pylist()]
    opens_message = np.diff(message, prepend=-1) != 0

    names_object = np.array([key == "OBJECT" for key in keys], dtype=bool)[codes]
    marks = np.zeros(len(codes), dtype=int)
    marks[names_object] = 1 + pc.match_substring(parts.take(key_at[names_object] + 1), "2").to_numpy(False)
    section = marks[np.maximum.accumulate(np.where(names_object | opens_message, np.arange(len(codes)), 0))]
    positions = [[_POSITIONS.get(field_name(key, index), -1) for index in range(3)] for key in keys]
    position = np.array(positions, dtype=int).reshape(-1, 3)[codes, section]

    known = position >= 0
    message, position, values = message[known], position[known], parts.take(key_at[known] + 1)
    values = pc.utf8_trim_whitespace(_without_idle_units(values, position))
    value_at = np.full((len(FIELDS), len(texts)), -1)
    value_at[position, message] = np.arange(len(message))
    given = {name: at for name, at in zip(FIELDS, value_at, strict=True) if at.max(initial=-1) >= 0}
    raw = pd.DataFrame(
        {name: pd.array(values.take(pa.array(at, mask=at < 0)), "str") for name, at in given.items()}, range(len(texts))
    )

    overwritten = pc.not_equal(values, values.take(value_at[position, message])).to_numpy(False)
    is_a_pc = np.isin(position, [_POSITIONS[PC], _POSITIONS[LIKE_A_PC]])
    for at in np.flatnonzero(overwritten & is_a_pc):
        raw.at[message[at], FIELDS[position[at]]] += BETWEEN_PCS + values[at].as_py()
    repeated = np.full(len(raw), None, dtype=object)
    repeated[message[overwritten & ~is_a_pc]] = np.array(FIELDS)[position[overwritten & ~is_a_pc]]

    open_ended = np.array([not text.rstrip("\ufeff \t").endswith(("\n", "\r")) for text in texts])
    first, second = (value_at[[_POSITIONS[f"{side}_{key}"] for key in _CLOSING_KEYS]].T >= 0 for side in OBJECTS)
    first, second = ((has * np.arange(1, len(_CLOSING_KEYS) + 1)).max(axis=1) for has in (first, second))
    cut_short = ((second < first) | (second == 0)) & np.array([not text.endswith(END_MARK) for text in texts])
    cut_short[open_ended] |= np.array(
        [_ends_within_a_number(texts[at]) for at in np.flatnonzero(open_ended)], dtype=bool
    )
    raw = with_columns(raw, repeated=repeated, open_ended=open_ended, cut_short=cut_short)
    return raw[(value_at >= 0).any(axis=0)]  # a title or comments above a file's first message are none


def _ends_within_a_number(text: str) -> bool:
    """Tell whether the last value stops before the fraction, exponent or unit that the first object gives it."""
    key, _, value = _one_line_end(text).rpartition("\n")[2].partition("=")
    if field_name(key, 0) == PC:
        return ZERO_AT_THE_END.search(text) is not None
    twin = re.search(rf"^[ \t]*{re.escape(key.strip())}\s*=(.*)", _one_line_end(text), re.M)
    if twin is None or not re.match(r"\s*[-+]?[\d.]", twin[1]):
        return False
    last, first = (
        re.sub(r"^0*|(?<=\.)0+", "0", re.sub(r"\d", "0", re.sub(r"[\s+-]", "", each))) for each in (value, twin[1])
    )
    return not value.strip() or (last != first and first.startswith(last))


def _without_idle_units(values: pa.Array, position: np.ndarray) -> pa.Array:
    split = pc.split_pattern(values, "[", max_splits=1)
    offsets = split.offsets.to_numpy()
    has_unit = (np.diff(offsets) == 2) & _IS_NUMBER[position]
    units = split.values.take(offsets[:-1][has_unit] + 1).dictionary_encode()
    printed = units.dictionary.to_pylist()
    # There are few pairs of a unit and a field, so each is judged once.
    codes, pairs = pd.factorize(units.indices.to_numpy().astype(int) * len(FIELDS) + position[has_unit])
    idle = [changes_nothing(printed[pair // len(FIELDS)], NUMBER_FIELDS[FIELDS[pair % len(FIELDS)]]) for pair in pairs]
    has_unit[has_unit] = np.array(idle, dtype=bool)[codes]
    return pc.if_else(has_unit, split.values.take(offsets[:-1]), values)


def _one_line_end(text: str) -> str:
    return text.replace("\r", "\n") if "\r" in text else text
