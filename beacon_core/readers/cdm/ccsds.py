"""Parse CCSDS conjunction messages into raw fields: one row per message and one text column per keyword.

KVN is the standard's `KEYWORD = value` format. XML is rewritten as KVN first, so that one parser serves both.
"""

import re
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, ParseError, tostring

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from defusedxml import DefusedXmlException, ElementTree

from beacon_core.errors import BeaconError
from beacon_core.readers.cdm.fields import (
    COVARIANCE,
    ENDS_IN_ZERO,
    FIELDS,
    LIKE_A_PC,
    LIKE_AN_ORBIT,
    LOOKALIKES,
    NUMBER_FIELDS,
    OBJECTS,
    PC,
    PC_SEPARATOR,
    STATE,
    field_name,
)
from beacon_core.readers.values import can_ignore_unit, to_names
from beacon_core.schema import texts, with_columns

MAX_XML_DEPTH = 32
MAX_MESSAGE_CHARACTERS = 2**24
# A message starts with CCSDS_CDM_VERS, where some providers put their own name for CCSDS. These match up to VERS.
_CCSDS_KEY = re.compile(r"CCSDS[ _]+[A-Z]{3}[ _]+$", re.I)
_VENDOR_KEY = re.compile(r"[\ufeff \t]*(?!COMMENT)[A-Z]+[ _]+CDM[ _]+$", re.I)
_VERS_EQUALS = re.compile(r"VERS\s*=", re.I)
_OTHER_MESSAGE = re.compile(r"CCSDS[ _]+(?!CDM)[A-Z]{3}[ _]+VERS", re.I)
_USUAL_START = "CCSDS_CDM_VERS"
_LONGEST_COMMENT = 256
# Marks KVN that was made from XML or JSON as complete: a truncated document would not have parsed.
END_MARK = "\x04\n"
_KVN_LINE = re.compile(r"^[ \t]*(\w+[ _]CDM[ _]VERS|CREATION[ _]DATE|TCA|OBJECT[ _]DESIGNATOR)\s*=", re.I | re.M)
# An object's keywords in the standard's order. The last one present shows whether the message is truncated.
_CLOSING_KEYS = ("OBJECT_DESIGNATOR", *STATE, *COVARIANCE)
_POSITIONS = {name: position for position, name in enumerate(FIELDS)}
_IS_NUMBER = np.array([name in NUMBER_FIELDS for name in FIELDS])


def is_kvn(text: str) -> bool:
    return _KVN_LINE.search(text[:20_000].replace("\r", "\n")) is not None


def split_kvn(parts: Iterable[str]) -> Iterator[str]:
    """Yield the text of each CDM in a file given in parts. Another kind of message, such as an OEM, is empty."""
    return ("" if _OTHER_MESSAGE.match(text) else _within_limit(text) for text in _split_messages(parts))


def _within_limit(message: str) -> str:
    if len(message) > MAX_MESSAGE_CHARACTERS:
        raise BeaconError(f"a message in it is longer than the limit of {MAX_MESSAGE_CHARACTERS:,} characters")
    return message


def _split_messages(parts: Iterable[str]) -> Iterator[str]:
    """Split before each message's first keyword.

    The keyword need not begin a line: in concatenated files it may follow a byte-order mark or a truncated line.
    """
    text = ""
    for part in parts:
        text = _within_limit(text) + part
        start = 0
        for opening in _message_starts(text):
            yield text[start:opening]
            start = opening
        text = text[start:]
    yield text


def _message_starts(text: str) -> list[int]:
    """Return the offset of each message, other than one at offset 0.

    Three plain searches are far quicker than one that ignores case.
    """
    found = []
    for spelling in ("VERS", "vers", "Vers"):
        at = len(_USUAL_START) if text.startswith(_USUAL_START) else 0
        while (at := text.find(spelling, at + 1)) > 0:
            line = text[max(at - _LONGEST_COMMENT, 0) : at].replace("\r", "\n").rpartition("\n")[2]
            if not _VERS_EQUALS.match(text, at) or (key := _CCSDS_KEY.search(line) or _VENDOR_KEY.match(line)) is None:
                continue
            before, opening = line[: key.start()], at - len(line) + key.start()
            in_comment = before.lstrip().upper().startswith("COMMENT") and before.endswith(" ")
            if opening > 0 and not in_comment:
                found.append(opening)
    return sorted(found)


def xml_messages(text: str) -> Iterator[tuple[str, str]]:
    """Yield each message of an XML document as a pair: rewritten as KVN, and as it was received."""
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
        yield "\n".join([*_kvn_lines(element), END_MARK]), _within_limit(received)


def _check_depth(root: Element) -> None:
    level = [root]
    for _ in range(MAX_XML_DEPTH):
        level = [child for element in level for child in element]
    if level:
        raise BeaconError(f"the XML is nested more than {MAX_XML_DEPTH} deep")


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2].upper()


def _kvn_lines(element: Element) -> list[str]:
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
        inner = _kvn_lines(child)
        if child in segments:  # name the object first, since comments may precede OBJECT, or it may be absent
            named = [line for line in inner if line.startswith("OBJECT =")]
            lines += named or [f"OBJECT = OBJECT{segments.index(child) + 1}"]
        lines += inner
    return lines


def _orbit_keywords(text: str) -> str:
    """Return a message's unknown keywords that look like an orbit's. JSON gives them as values of LIKE_AN_ORBIT."""
    lines = (line.partition("=") for line in text.splitlines())
    keys = [value if key.strip() == LIKE_AN_ORBIT else key for key, _, value in lines]
    return ", ".join(dict.fromkeys(key.strip() for key in keys if field_name(key.strip(), 0) == LIKE_AN_ORBIT))


def parse_kvn(texts: list[str]) -> pd.DataFrame:
    """Return the raw fields of each text that holds a message, indexed by its position in `texts`.

    There are three more columns. `repeated` names a keyword that has two different values. `no_line_end` is true if
    the last line is unterminated, and `cut_short` if the message looks truncated.

    The lines of all the texts go through Arrow at once, which is several times as fast as a loop.
    """
    message, position, values = _known_values(texts)
    values = pc.utf8_trim_whitespace(_strip_ignorable_units(values, position))
    # For each field and message, the index of its last value, or -1.
    value_at = np.full((len(FIELDS), len(texts)), -1)
    value_at[position, message] = np.arange(len(message))
    given = {name: at for name, at in zip(FIELDS, value_at, strict=True) if at.max(initial=-1) >= 0}
    columns = {name: pd.array(values.take(pa.array(at, mask=at < 0)), "str") for name, at in given.items()}
    raw = pd.DataFrame(columns, range(len(texts)))

    overwritten = pc.not_equal(values, values.take(value_at[position, message])).to_numpy(False)
    is_a_pc = np.isin(position, [_POSITIONS[PC], _POSITIONS[LIKE_A_PC]])
    for at in np.flatnonzero(overwritten & is_a_pc):
        raw.at[message[at], FIELDS[position[at]]] += PC_SEPARATOR + values[at].as_py()
    repeated = np.full(len(raw), None, dtype=object)
    is_repeated = overwritten & ~np.isin(position, [_POSITIONS[name] for name in (PC, *LOOKALIKES)])
    repeated[message[is_repeated]] = np.array(FIELDS)[position[is_repeated]]

    if LIKE_AN_ORBIT in raw:
        has_some = raw[LIKE_AN_ORBIT].notna()
        raw.loc[has_some, LIKE_AN_ORBIT] = [_orbit_keywords(texts[at]) for at in np.flatnonzero(has_some)]

    no_line_end = np.array([not text.rstrip("\ufeff \t").endswith(("\n", "\r")) for text in texts])
    cut_short = _stops_early(raw, value_at) & np.array([not text.endswith(END_MARK) for text in texts])
    for at in np.flatnonzero(no_line_end):
        cut_short[at] |= _ends_within_a_number(texts[at])
    raw = with_columns(raw, repeated=repeated, no_line_end=no_line_end, cut_short=cut_short)
    return raw[(value_at >= 0).any(axis=0)]  # a title or comments above a file's first message are not a message


def _known_values(texts: list[str]) -> tuple[np.ndarray, np.ndarray, pa.Array]:
    """Return the index in `texts`, the index in FIELDS and the value of each line that BEACON uses."""
    by_message = pc.split_pattern(pa.array([text.replace("\r", "\n") for text in texts], pa.large_string()), "\n")
    lines = _with_equals_signs(pc.ascii_ltrim_whitespace(by_message.flatten()))
    pairs = pc.split_pattern(lines, "=", max_splits=1)
    offsets, parts = pairs.offsets.to_numpy(), pairs.values
    has_value = np.diff(offsets) == 2
    key_at = offsets[:-1][has_value]  # each key's index in `parts`; its value comes next
    message = pc.list_parent_indices(by_message).to_numpy()[has_value]

    encoded = parts.take(key_at).dictionary_encode()
    codes = encoded.indices.to_numpy()
    keys = ["_".join(key.strip("\ufeff").upper().split()) for key in encoded.dictionary.to_pylist()]

    # A line's section is 0 in the header, and 1 or 2 from an OBJECT line onwards.
    opens_message = np.diff(message, prepend=-1) != 0
    opens_object = np.array([key == "OBJECT" for key in keys], dtype=bool)[codes]
    opened = np.zeros(len(codes), dtype=int)
    opened[opens_object] = 1 + pc.match_substring(parts.take(key_at[opens_object] + 1), "2").to_numpy(False)
    section_start = np.maximum.accumulate(np.where(opens_object | opens_message, np.arange(len(codes)), 0))

    by_key_and_section = [[_POSITIONS.get(field_name(key, section), -1) for section in range(3)] for key in keys]
    position = np.array(by_key_and_section, dtype=int).reshape(-1, 3)[codes, opened[section_start]]
    known = position >= 0
    return message[known], position[known], parts.take(key_at[known] + 1)


def _with_equals_signs(lines: pa.Array) -> pa.Array:
    """Rewrite `COLLISION_PROBABILITY: 1e-5` (or with only a blank) and `COMMENT HBR: 10` as `key=value`."""
    first_word = pc.binary_slice(lines.view(pa.large_binary()), 0, 7).view(pa.large_string())  # by bytes, for speed
    is_comment, is_pc = (pc.equal(pc.ascii_upper(first_word), word) for word in ("COMMENT", "COLLISI"))
    pcs = pc.replace_substring_regex(lines.filter(is_pc), r"^([a-zA-Z_ ]+)[\s:]+([-+.\d])", r"\1=\2")
    comments = pc.replace_substring_regex(lines.filter(is_comment), r"^\w{7}[sS]?[\s=]*([^=:]*)[=:]", r"COMMENT \1=")
    return pc.replace_with_mask(pc.replace_with_mask(lines, is_pc, pcs), is_comment, comments)


def _stops_early(raw: pd.DataFrame, value_at: np.ndarray) -> np.ndarray:
    """Mark the messages whose second object ends before the first does, at a place where no object would end.

    Any object may end with its position covariance, and an operator's ephemeris may have no covariance at all.
    """
    first, second = (_last_closing_key(value_at, side) for side in OBJECTS)
    is_ephemeris = to_names(texts(raw, "SAT2_EPHEMERIS_NAME")).notna().to_numpy()
    ends_well = (second == _CLOSING_KEYS.index("CN_N") + 1) | (is_ephemeris & (second == len(STATE) + 1))
    return (second == 0) | ((second < first) & ~ends_well)


def _last_closing_key(value_at: np.ndarray, side: str) -> np.ndarray:
    """Return for each message the number, from 1, of the last of _CLOSING_KEYS that this object has; 0 if none."""
    is_given = value_at[[_POSITIONS[f"{side}_{key}"] for key in _CLOSING_KEYS]].T >= 0
    return (is_given * np.arange(1, len(_CLOSING_KEYS) + 1)).max(axis=1)


def _ends_within_a_number(text: str) -> bool:
    """Tell whether the last value looks truncated, by comparing its format with the first under the same keyword.

    If object 1 has `CN_N = 4.10E+02` and the text ends in `CN_N = 7.5`, the exponent was probably lost.
    """
    lines = text.replace("\r", "\n")
    key, _, value = lines.rpartition("\n")[2].partition("=")
    if field_name(key, 0) == PC:
        return ENDS_IN_ZERO.search(text) is not None
    earlier = re.search(rf"^[ \t]*{re.escape(key.strip())}\s*=(.*)", lines, re.M)
    if earlier is None or not re.match(r"\s*[-+]?[\d.]", earlier[1]):
        return False
    last, first = _number_format(value), _number_format(earlier[1])
    return not value.strip() or (last != first and first.startswith(last))


def _number_format(value: str) -> str:
    """Reduce a printed number to its format: `-41.25E+02 [m]` becomes `0.0E00[m]`."""
    zeros = re.sub(r"\d", "0", re.sub(r"[\s+-]", "", value))
    return re.sub(r"^0*|(?<=\.)0+", "0", zeros)


def _strip_ignorable_units(values: pa.Array, position: np.ndarray) -> pa.Array:
    """Remove the bracketed unit from each number that needs no conversion, so that it parses fast."""
    split = pc.split_pattern(values, "[", max_splits=1)
    offsets = split.offsets.to_numpy()
    has_unit = (np.diff(offsets) == 2) & _IS_NUMBER[position]
    units = split.values.take(offsets[:-1][has_unit] + 1).dictionary_encode()
    printed = units.dictionary.to_pylist()
    # There are few pairs of a unit and a field, so each is judged once.
    codes, pairs = pd.factorize(units.indices.to_numpy().astype(int) * len(FIELDS) + position[has_unit])
    ignorable = [
        can_ignore_unit(printed[pair // len(FIELDS)], NUMBER_FIELDS[FIELDS[pair % len(FIELDS)]]) for pair in pairs
    ]
    has_unit[has_unit] = np.array(ignorable, dtype=bool)[codes]
    return pc.if_else(has_unit, split.values.take(offsets[:-1]), values)
